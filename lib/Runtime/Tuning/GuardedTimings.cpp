//===- GuardedTimings.cpp - Samples from a GPU that may fault -------------===//
// SPDX-License-Identifier: Apache-2.0

// After a kernel's fault CUDA fails every call of the process, and a kernel
// that hangs cannot be cancelled. So the GPU is used only by a child, which can
// be replaced while the parent keeps what has been measured.

#include "ChildProcess.h"
#include "DeviceTimings.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace rlx;
using Shape = TuningPlan::Shape;
namespace json = llvm::json;

/// A request names a shape by its index here.
static std::vector<const Shape *> listShapes(const TuningPlan &plan) {
  std::vector<const Shape *> shapes;
  for (const TuningPlan::Case &tuned : plan.cases)
    llvm::append_range(shapes, llvm::make_pointer_range(tuned.shapes));
  return shapes;
}

static std::string getText(const json::Object &message, StringRef key) {
  return message.getString(key).value_or("").str();
}

//===----------------------------------------------------------------------===//
// The child
//===----------------------------------------------------------------------===//

static Expected<json::Object> answer(const json::Object &request,
                                     const Shape &shape, Timings &timings) {
  std::string variant = getText(request, "variant");
  if (getText(request, "ask") == "error") {
    Expected<std::optional<double>> error =
        timings.measureError(shape, variant);
    if (!error)
      return error.takeError();
    // JSON has no NaN.
    double value = error->value_or(NAN);
    return std::isfinite(value) ? json::Object{{"error", value}}
                                : json::Object();
  }
  Expected<std::vector<Timings::Pair>> pairs = timings.compare(shape, variant);
  if (!pairs)
    return pairs.takeError();
  json::Array times;
  for (auto [defaultUs, candidateUs] : *pairs)
    times.push_back(json::Array{defaultUs, candidateUs});
  return json::Object{{"pairs", std::move(times)}};
}

/// Until the parent hangs up, or something fails.
static Error serve(Channel &parent, Accelerator &accelerator,
                   const TuningPlan &plan, StringRef folder) {
  auto announce = [&](StringRef variant, TuningPhase phase) {
    parent.send(json::Object{{"busy", variant},
                             {"running", phase == TuningPhase::Running}});
  };
  std::unique_ptr<Timings> timings;
  if (Error error =
          timeOnDevice(accelerator, plan, folder, announce).moveInto(timings))
    return error;
  parent.send(
      json::Object{{"source", json::fixUTF8(timings->getSource())},
                   {"hardware", json::fixUTF8(timings->describeHardware())},
                   {"mismatch", json::fixUTF8(timings->findMismatch())}});
  std::vector<const Shape *> shapes = listShapes(plan);
  while (std::optional<json::Object> request = parent.receive()) {
    const Shape &shape = *shapes[request->getInteger("shape").value_or(0)];
    Expected<json::Object> reply = answer(*request, shape, *timings);
    if (!reply)
      return reply.takeError();
    parent.send(std::move(*reply));
  }
  return Error::success();
}

//===----------------------------------------------------------------------===//
// The parent
//===----------------------------------------------------------------------===//

namespace {
class GuardedTimings final : public Timings {
public:
  GuardedTimings(OpenAccelerator open, const TuningPlan &plan, StringRef folder,
                 std::chrono::milliseconds limit)
      : open(open), plan(plan), shapes(listShapes(plan)), folder(folder),
        limit(limit) {}
  ~GuardedTimings() override {
    if (child)
      child->finish(limit);
  }
  Error startChild();

  std::string getSource() const override { return getText(device, "source"); }
  std::string describeHardware() const override {
    return getText(device, "hardware");
  }
  std::string findMismatch() const override {
    return getText(device, "mismatch");
  }
  Expected<std::optional<double>> measureError(const Shape &shape,
                                               StringRef variant) override;
  Expected<std::vector<Pair>> compare(const Shape &shape,
                                      StringRef variant) override;

private:
  /// Sets `culprit` to each variant that the child turns to. After a failure,
  /// there is no child.
  Expected<json::Object> awaitReply(std::string &culprit);
  Expected<json::Object> ask(StringRef what, const Shape &shape,
                             StringRef variant);

  OpenAccelerator open;
  const TuningPlan &plan;
  std::vector<const Shape *> shapes;
  std::string folder;
  std::chrono::milliseconds limit;
  std::unique_ptr<ChildProcess> child;
  /// The child's first message.
  json::Object device;
};
} // namespace

Expected<json::Object> GuardedTimings::awaitReply(std::string &culprit) {
  std::optional<json::Object> message = child->channel.receive();
  while (message && message->get("busy")) {
    culprit = getText(*message, "busy");
    message = child->channel.receive(message->getBoolean("running") == true
                                         ? Channel::Limit(limit)
                                         : std::nullopt);
  }
  if (message && !message->get("failure"))
    return std::move(*message);

  std::unique_ptr<ChildProcess> spent = std::move(child);
  if (message) {
    spent->finish(limit);
    return llvm::createStringError(getText(*message, "failure"));
  }
  if (spent->channel.isOtherEndGone())
    return llvm::createStringError("the process that uses the GPU crashed");
  return llvm::createStringError(
      llvm::formatv("it did not finish within {0} ms", limit.count()));
}

Error GuardedTimings::startChild() {
  auto run = [&](Channel &parent) {
    Expected<std::unique_ptr<Accelerator>> gpu = open();
    if (Error error =
            gpu ? serve(parent, **gpu, plan, folder) : gpu.takeError())
      parent.send(
          json::Object{{"failure", json::fixUTF8(toString(std::move(error)))}});
  };
  if (Error error = ChildProcess::start(run).moveInto(child))
    return error;
  std::string nobody;
  return awaitReply(nobody).moveInto(device);
}

Expected<json::Object> GuardedTimings::ask(StringRef what, const Shape &shape,
                                           StringRef variant) {
  if (!child)
    if (Error error = startChild())
      return error;
  child->channel.send(
      json::Object{{"ask", what},
                   {"shape", llvm::find(shapes, &shape) - shapes.begin()},
                   {"variant", variant}});
  std::string culprit = variant.str();
  Expected<json::Object> reply = awaitReply(culprit);
  if (!reply)
    return llvm::make_error<CandidateFailure>(culprit,
                                              toString(reply.takeError()));
  return reply;
}

Expected<std::optional<double>>
GuardedTimings::measureError(const Shape &shape, StringRef variant) {
  Expected<json::Object> reply = ask("error", shape, variant);
  if (!reply)
    return reply.takeError();
  return reply->getNumber("error").value_or(NAN);
}

Expected<std::vector<Timings::Pair>>
GuardedTimings::compare(const Shape &shape, StringRef variant) {
  Expected<json::Object> reply = ask("pairs", shape, variant);
  if (!reply)
    return reply.takeError();
  std::vector<Pair> pairs;
  for (const json::Value &pair : *reply->getArray("pairs")) {
    const json::Array &times = *pair.getAsArray();
    pairs.push_back({*times[0].getAsNumber(), *times[1].getAsNumber()});
  }
  return pairs;
}

Expected<std::unique_ptr<Timings>>
rlx::timeInChildProcess(OpenAccelerator open, const TuningPlan &plan,
                        StringRef folder, std::chrono::milliseconds limit) {
  auto timings = std::make_unique<GuardedTimings>(open, plan, folder, limit);
  if (Error error = timings->startChild())
    return error;
  return timings;
}
