//===- EmbedData.cpp - Turns the files of data/ into C++ ------------------===//
// SPDX-License-Identifier: Apache-2.0
//
// The build runs `rlx-embed-data OUTPUT FILE...`. Each file is embedded as
// TOML, in which errors are placed, and as JSON, which is much quicker to
// parse.
//
//===----------------------------------------------------------------------===//

#define TOML_EXCEPTIONS 0
#include <toml++/toml.h>

#include <fstream>
#include <iostream>
#include <span>

int main(int argc, char **argv) {
  std::ostringstream entries;
  for (const char *path : std::span(argv, argc).subspan(2)) {
    toml::parse_result parsed = toml::parse_file(path);
    if (!parsed) {
      std::cerr << parsed.error() << '\n';
      return 1;
    }
    entries << "{\"" << path << "\", R\"rlx(" << std::ifstream(path).rdbuf()
            << ")rlx\", R\"rlx("
            << toml::json_formatter(parsed.table(), toml::format_flags::none)
            << ")rlx\"},\n";
  }
  return std::ofstream(argv[1]) << entries.view() ? 0 : 1;
}
