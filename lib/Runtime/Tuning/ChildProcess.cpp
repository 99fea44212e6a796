//===- ChildProcess.cpp - A forked process to exchange JSON with ----------===//
// SPDX-License-Identifier: Apache-2.0

#include "ChildProcess.h"

#include "llvm/Support/Errno.h"
#include "llvm/Support/FormatVariadic.h"

#include <csignal>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

using namespace rlx;
using llvm::sys::RetryAfterSignal;
namespace json = llvm::json;

Channel::~Channel() { close(descriptor); }

void Channel::hangUp() const { shutdown(descriptor, SHUT_WR); }

void Channel::send(json::Object message) const {
  std::string line = llvm::formatv("{0}\n", json::Value(std::move(message)));
  for (StringRef rest = line; !rest.empty();) {
    ssize_t sent = RetryAfterSignal(-1, ::send, descriptor, rest.data(),
                                    rest.size(), MSG_NOSIGNAL);
    if (sent < 0)
      return;
    rest = rest.drop_front(sent);
  }
}

std::optional<json::Object> Channel::receive(Limit limit) {
  int milliseconds = limit ? std::min<int64_t>(limit->count(), INT_MAX) : -1;
  while (!StringRef(unread).contains('\n')) {
    pollfd wanted{descriptor, POLLIN, 0};
    if (RetryAfterSignal(-1, poll, &wanted, 1, milliseconds) == 0)
      return std::nullopt;
    std::array<char, 4096> bytes;
    ssize_t count =
        RetryAfterSignal(-1, read, descriptor, bytes.data(), bytes.size());
    isGone = count <= 0;
    if (isGone)
      return std::nullopt;
    unread.append(bytes.data(), count);
  }
  auto [line, rest] = StringRef(unread).split('\n');
  json::Value message = llvm::cantFail(json::parse(line));
  unread = rest.str();
  return std::move(*message.getAsObject());
}

Expected<std::unique_ptr<ChildProcess>>
ChildProcess::start(llvm::function_ref<void(Channel &)> body) {
  auto fail = [](std::error_code code) {
    return llvm::createStringError("cannot start a process: " + code.message());
  };
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0)
    return fail(llvm::errnoAsErrorCode());
  // The child would write again what is buffered.
  llvm::outs().flush();
  pid_t id = fork();
  std::error_code code = llvm::errnoAsErrorCode();
  if (id != 0) {
    close(ends[1]);
    std::unique_ptr<ChildProcess> child(new ChildProcess(ends[0], id));
    if (id < 0)
      return fail(code);
    return child;
  }

#ifdef __linux__
  // A child that hangs must not keep the GPU after its parent is killed.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
  close(ends[0]);
  // Failed writes are the parent's to report.
  llvm::outs().clear_error();
  llvm::errs().clear_error();
  Channel channel(ends[1]);
  body(channel);
  std::exit(EXIT_SUCCESS);
}

void ChildProcess::finish(std::chrono::milliseconds limit) {
  channel.hangUp();
  while (channel.receive(limit))
    ;
}

ChildProcess::~ChildProcess() {
  if (id < 0)
    return;
  kill(id, SIGKILL);
  RetryAfterSignal(-1, waitpid, id, nullptr, 0);
}
