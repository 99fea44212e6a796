//===- ValidateSpec.cpp - The rules of a kernel's spec --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Error.h"
#include "SpecOrder.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using Spec = KernelSpec;
using Phase = Spec::Phase;
using llvm::formatv;

static std::string at(StringRef list, size_t index, StringRef key = "") {
  return formatv("{0}[{1}]{2}{3}", list, index, key.empty() ? "" : ".", key);
}

namespace {
class Validator {
public:
  explicit Validator(const Spec &spec) : spec(spec) {}
  std::vector<SpecFault> run(OnChipMemory capacity);

private:
  void require(bool holds, std::string path, StringRef rule,
               const Twine &cause) {
    if (!holds)
      faults.push_back({std::move(path), rule, cause.str()});
  }
  bool breaks(StringRef rule) const {
    return llvm::any_of(
        faults, [&](const SpecFault &fault) { return fault.rule == rule; });
  }
  void checkId(StringRef id, std::string path);
  template <typename Part>
  void checkIds(StringRef list, const std::vector<Part> &parts);
  template <typename Part>
  void resolve(const std::vector<Part> &parts, StringRef what, StringRef id,
               std::string path) {
    require(Spec::find(parts, id) < parts.size(), std::move(path), "reference",
            "there is no " + what + " '" + abbreviate(id) + "'");
  }
  void forEachAccess(
      llvm::function_ref<void(size_t, const Spec::Access &, std::string)> visit)
      const;
  size_t getColumn(StringRef id) const {
    return columns[Spec::find(spec.operations, id)];
  }

  void checkReferences();
  void checkOperations();
  /// False if one runs backwards.
  bool checkHandoffs();
  void checkLifetimes();
  void checkResidency(size_t index, const Spec::Resource &resource);
  void checkStorage(OnChipMemory capacity);
  void checkRelations();

  const Spec &spec;
  std::vector<size_t> columns;
  std::vector<SpecFault> faults;
};
} // namespace

void Validator::checkId(StringRef id, std::string path) {
  constexpr size_t longest = 200;
  require(!id.empty() && id.size() <= longest && llvm::isAlnum(id[0]) &&
              llvm::all_of(id,
                           [](char c) {
                             return llvm::isAlnum(c) || c == '-' || c == '_';
                           }),
          std::move(path), "id",
          "an id is up to 200 letters, digits, '-' and '_', and starts with a "
          "letter or digit");
}

template <typename Part>
void Validator::checkIds(StringRef list, const std::vector<Part> &parts) {
  for (auto [index, part] : llvm::enumerate(parts)) {
    checkId(part.id, at(list, index, "id"));
    require(Spec::find(parts, part.id) == index, at(list, index, "id"), "id",
            "an earlier entry has this id");
  }
}

void Validator::forEachAccess(
    llvm::function_ref<void(size_t, const Spec::Access &, std::string)> visit)
    const {
  for (auto [index, operation] : llvm::enumerate(spec.operations))
    for (auto [key, accesses] :
         {std::pair("reads", &operation.reads), {"writes", &operation.writes}})
      for (auto [place, access] : llvm::enumerate(*accesses))
        visit(index, access, at("operations", index, at(key, place)));
}

void Validator::checkReferences() {
  for (auto [index, role] : llvm::enumerate(spec.roles))
    if (!role.issuedBy.empty())
      resolve(spec.roles, "role", role.issuedBy,
              at("roles", index, "issued_by"));
  for (auto [index, operation] : llvm::enumerate(spec.operations))
    resolve(spec.roles, "role", operation.role,
            at("operations", index, "role"));
  forEachAccess([&](size_t, const Spec::Access &access, std::string path) {
    resolve(spec.resources, "resource", access.resource, std::move(path));
  });
  for (auto [index, handoff] : llvm::enumerate(spec.handoffs)) {
    resolve(spec.operations, "operation", handoff.from,
            at("handoffs", index, "from"));
    resolve(spec.operations, "operation", handoff.to,
            at("handoffs", index, "to"));
    if (!handoff.via.empty())
      resolve(spec.operations, "operation", handoff.via,
              at("handoffs", index, "via"));
  }
  for (auto [index, resource] : llvm::enumerate(spec.resources)) {
    resolve(spec.allocations, "allocation", resource.allocation,
            at("resources", index, "allocation"));
    resolve(spec.operations, "operation", resource.from,
            at("resources", index, "from"));
    resolve(spec.operations, "operation", resource.until,
            at("resources", index, "until"));
  }
  for (auto [index, relation] : llvm::enumerate(spec.relations))
    for (auto [place, id] : llvm::enumerate(relation.resources))
      resolve(spec.resources, "resource", id,
              at("relations", index, at("resources", place)));
}

void Validator::checkOperations() {
  require(!spec.sources.empty(), "sources", "evidence",
          "list the source files that implement the kernel");
  require(!spec.loop || !spec.loop->evidence.empty(), "loop", "evidence",
          "give the source location of the loop");
  for (auto [index, role] : llvm::enumerate(spec.roles))
    require(role.issuedBy.empty()
                ? !role.isAsync
                : spec.roles[Spec::find(spec.roles, role.issuedBy)]
                      .issuedBy.empty(),
            at("roles", index), "issuer",
            "it needs to be issued by a role that has a program of its own");
  llvm::StringMap<Phase> phases;
  for (auto [index, operation] : llvm::enumerate(spec.operations)) {
    Phase &last = phases[spec.getRole(operation).getProgram()];
    require(std::exchange(last, operation.phase) <= operation.phase,
            at("operations", index, "phase"), "phase",
            "it follows an operation of a later phase");
    require(spec.loop || operation.phase != Phase::Mainloop,
            at("operations", index, "phase"), "loop", "the spec has no loop");
  }
  forEachAccess([&](size_t, const Spec::Access &access, std::string path) {
    int64_t stages = spec.getResource(access.resource).stages;
    require(access.stage.value_or(0) < stages, std::move(path), "stage",
            formatv("'{0}' has stages 0 to {1}", access.resource, stages - 1));
  });
}

bool Validator::checkHandoffs() {
  int64_t stages = 1;
  for (const Spec::Resource &resource : spec.resources)
    stages = std::max(stages, resource.stages);
  bool areForwards = true;
  for (auto [index, handoff] : llvm::enumerate(spec.handoffs)) {
    const Spec::Operation &from = spec.getOperation(handoff.from),
                          &to = spec.getOperation(handoff.to);
    require(from.role != to.role, at("handoffs", index), "roles",
            "both ends of the handoff belong to the same role");
    bool isInRepeat =
        from.phase == to.phase && from.repeats == to.repeats && to.repeats > 1;
    require(handoff.lag == 0 || to.phase == Phase::Mainloop ||
                (isInRepeat && handoff.lag == 1),
            at("handoffs", index, "lag"), "loop",
            "outside the mainloop, a lag can only be 1, to the next round of a "
            "repeat");
    require(handoff.lag <= stages, at("handoffs", index, "lag"), "stage",
            formatv("nothing has more than {0} stages", stages));
    bool isInProgram =
        spec.getRole(from).getProgram() == spec.getRole(to).getProgram();
    bool isForwards = from.phase < to.phase ||
                      (from.phase == to.phase &&
                       (!isInProgram || &from < &to || handoff.lag > 0));
    require(isForwards, at("handoffs", index), "backwards",
            formatv("'{0}' comes before '{1}'", to.id, from.id));
    areForwards &= isForwards;
  }
  return areForwards;
}

void Validator::checkResidency(size_t index, const Spec::Resource &resource) {
  bool isCarried = resource.residency == Spec::Resource::Residency::Carried;
  bool isWritten = false, covers = spec.loop.has_value();
  for (auto [operation, column] : llvm::zip_equal(spec.operations, columns)) {
    if (operation.phase != Phase::Mainloop)
      continue;
    isWritten |=
        llvm::any_of(operation.writes, [&](const Spec::Access &access) {
          return access.resource == resource.id;
        });
    covers &= getColumn(resource.from) <= column &&
              column <= getColumn(resource.until);
  }
  std::string path = at("resources", index, "residency");
  require(covers, path, "residency", "its lifetime does not span the mainloop");
  require(isWritten || !isCarried, path, "residency",
          "the mainloop does not write it");
  require(!resource.evidence.empty(), path, "evidence",
          "give a source location that shows this");
}

void Validator::checkLifetimes() {
  for (auto [index, resource] : llvm::enumerate(spec.resources)) {
    require(getColumn(resource.from) <= getColumn(resource.until),
            at("resources", index, "until"), "lifetime",
            "it ends before it starts");
    if (resource.residency != Spec::Resource::Residency::None)
      checkResidency(index, resource);
    for (const Spec::Resource &other :
         ArrayRef(spec.resources).take_front(index))
      require(
          !resource.sharesBytes(other) ||
              getColumn(other.until) <= getColumn(resource.from) ||
              getColumn(resource.until) <= getColumn(other.from),
          at("resources", index), "reuse",
          formatv("it lives at the same time and in the same bytes as '{0}'",
                  other.id));
  }
  forEachAccess(
      [&](size_t operation, const Spec::Access &access, std::string path) {
        const Spec::Resource &resource = spec.getResource(access.resource);
        require(getColumn(resource.from) <= columns[operation] &&
                    columns[operation] <= getColumn(resource.until),
                std::move(path), "lifetime",
                formatv("'{0}' lives only from '{1}' until '{2}'", resource.id,
                        resource.from, resource.until));
      });
}

void Validator::checkStorage(OnChipMemory capacity) {
  for (auto [index, allocation] : llvm::enumerate(spec.allocations)) {
    bool isUsed = false, isReused = false;
    for (auto [place, resource] : llvm::enumerate(spec.resources)) {
      if (resource.allocation != allocation.id)
        continue;
      isUsed = true;
      isReused |= llvm::any_of(ArrayRef(spec.resources).take_front(place),
                               [&](const Spec::Resource &other) {
                                 return resource.sharesBytes(other);
                               });
      require(
          resource.offset + resource.bytes <= allocation.bytes,
          at("resources", place, "bytes"), "capacity",
          formatv("'{0}' has only {1} bytes", allocation.id, allocation.bytes));
      require(resource.bytes % resource.stages == 0,
              at("resources", place, "stages"), "stage",
              "the number of stages does not divide the resource's bytes");
    }
    require(isUsed, at("allocations", index), "empty",
            "no resource uses this allocation");
    require(allocation.isReused || !isReused, at("allocations", index), "reuse",
            "resources share its bytes, but it is not 'reused'");
    require(!allocation.isReused || !allocation.evidence.empty(),
            at("allocations", index), "evidence",
            "give a source location that shows the reuse");
  }
  for (auto [isTensor, bytes] :
       {std::pair(false, capacity.sharedBytes), {true, capacity.tensorBytes}})
    require(spec.countBytes(isTensor) <= bytes, "allocations", "capacity",
            formatv("they need {0} bytes of {1}; the limit for a block is {2}",
                    spec.countBytes(isTensor),
                    Spec::Allocation::spaceNames[isTensor], bytes));
}

void Validator::checkRelations() {
  for (auto [index, relation] : llvm::enumerate(spec.relations)) {
    llvm::StringSet<> allocations;
    for (const std::string &id : relation.resources)
      allocations.insert(spec.getResource(id).allocation);
    require(allocations.size() ==
                (relation.isAlias ? 1 : relation.resources.size()),
            at("relations", index), "relation",
            relation.isAlias ? "the resources are not in one allocation"
                             : "some of the resources are in one allocation");
    require(!relation.evidence.empty(), at("relations", index), "evidence",
            "give a source location that shows this");
    for (auto [place, condition] : llvm::enumerate(relation.when)) {
      size_t found = Spec::find(spec.configuration, condition.id);
      require(found < spec.configuration.size() &&
                  spec.configuration[found].value == condition.value,
              at("relations", index, at("when", place)), "relation",
              "the configuration does not meet this condition");
    }
  }
}

std::vector<SpecFault> Validator::run(OnChipMemory capacity) {
  checkId(spec.id, "id");
  checkIds("configuration", spec.configuration);
  checkIds("roles", spec.roles);
  checkIds("operations", spec.operations);
  checkIds("handoffs", spec.handoffs);
  checkIds("allocations", spec.allocations);
  checkIds("resources", spec.resources);
  checkReferences();
  if (breaks("reference"))
    return faults;

  checkOperations();
  checkStorage(capacity);
  checkRelations();
  // Without an order, there are no lifetimes either.
  if (!checkHandoffs())
    return faults;
  checkOrder(spec, faults);
  if (!breaks("deadlock")) {
    columns = spec.assignColumns();
    checkLifetimes();
  }
  return faults;
}

std::vector<SpecFault> rlx::validate(const KernelSpec &spec,
                                     OnChipMemory capacity) {
  return Validator(spec).run(capacity);
}
