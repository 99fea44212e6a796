//===- TidyScope.cpp - Keeps clang-tidy out of system headers -------------===//
// SPDX-License-Identifier: Apache-2.0
//
// clang-tidy reports nothing in MLIR's headers, but the first check that asks
// for a node's parent has it map every node of them, which takes half of its
// time. This plugin narrows that map to our own declarations, as clangd does.
//
//===----------------------------------------------------------------------===//

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

using namespace clang;

namespace {
struct ScopeConsumer : ASTConsumer {
  void HandleTranslationUnit(ASTContext &context) override {
    std::vector<Decl *> own;
    for (Decl *declaration : context.getTranslationUnitDecl()->noload_decls())
      if (!context.getSourceManager().isInSystemHeader(
              declaration->getLocation()))
        own.push_back(declaration);
    context.setTraversalScope(own);
  }
};

struct ScopeAction : PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &,
                                                 StringRef) override {
    return std::make_unique<ScopeConsumer>();
  }
  bool ParseArgs(const CompilerInstance &,
                 const std::vector<std::string> &) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};
} // namespace

static FrontendPluginRegistry::Add<ScopeAction> registration("rlx-scope", "");
