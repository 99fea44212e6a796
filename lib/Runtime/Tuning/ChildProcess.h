//===- ChildProcess.h - A forked process to exchange JSON with ------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_RUNTIME_TUNING_CHILDPROCESS_H
#define RLX_LIB_RUNTIME_TUNING_CHILDPROCESS_H

#include "Rlx/Support/LLVM.h"
#include "llvm/Support/JSON.h"

#include <chrono>
#include <sys/types.h>

namespace rlx {

/// One end of a connection, which carries a JSON object on each line.
class Channel {
public:
  using Limit = std::optional<std::chrono::milliseconds>;

  explicit Channel(int descriptor) : descriptor(descriptor) {}
  Channel(const Channel &) = delete;
  ~Channel();

  /// If the other end is gone, the next `receive` tells.
  void send(llvm::json::Object message) const;
  /// Unset if the other end is gone, or silent for longer than `limit`.
  std::optional<llvm::json::Object> receive(Limit limit = std::nullopt);
  /// Has the other end see this one as gone.
  void hangUp() const;
  bool isOtherEndGone() const { return isGone; }

private:
  int descriptor;
  std::string unread;
  bool isGone = false;
};

class ChildProcess {
public:
  /// Forks. The child runs `body`, and exits.
  static Expected<std::unique_ptr<ChildProcess>>
  start(llvm::function_ref<void(Channel &)> body);
  /// Kills the child, unless it has ended.
  ~ChildProcess();

  /// Hangs up, and gives the child this long to end by itself.
  void finish(std::chrono::milliseconds limit);

  Channel channel;

private:
  ChildProcess(int descriptor, pid_t id) : channel(descriptor), id(id) {}

  pid_t id;
};

} // namespace rlx

#endif // RLX_LIB_RUNTIME_TUNING_CHILDPROCESS_H
