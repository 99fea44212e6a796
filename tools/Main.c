//===- Main.c - The entry point of each tool ------------------------------===//
// SPDX-License-Identifier: Apache-2.0
//
// A tool's own main function has a name, so that one library can hold them all.
//
//===----------------------------------------------------------------------===//

int RLX_MAIN(int argc, char **argv);

int main(int argc, char **argv) { return RLX_MAIN(argc, argv); }
