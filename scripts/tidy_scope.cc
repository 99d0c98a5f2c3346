// A plugin that keeps clang-tidy's checks to the project's own declarations.
//
// clang-tidy reports nothing in outside headers, but several checks walk them all the same, and so
// load the whole precompiled header for each file. That takes longer than all of its other work.

#include <memory>
#include <string>
#include <vector>

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

namespace {

class ScopeSetter : public clang::ASTConsumer {
 public:
  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (clang::Decl* declaration : group) {
      const clang::SourceManager& sources = declaration->getASTContext().getSourceManager();
      if (sources.isInSystemHeader(sources.getExpansionLoc(declaration->getLocation()))) continue;
      // Instances of templates come here too, but are reached through their templates.
      if (declaration->getLexicalDeclContext()->isTranslationUnit()) scope_.push_back(declaration);
    }
    return true;
  }

  void HandleTranslationUnit(clang::ASTContext& context) override {
    context.setTraversalScope(scope_);
  }

 private:
  std::vector<clang::Decl*> scope_;
};

class ScopeAction : public clang::PluginASTAction {
 protected:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance&,
                                                        llvm::StringRef) override {
    return std::make_unique<ScopeSetter>();
  }

  bool ParseArgs(const clang::CompilerInstance&, const std::vector<std::string>&) override {
    return true;
  }

  ActionType getActionType() override { return AddBeforeMainAction; }
};

const clang::FrontendPluginRegistry::Add<ScopeAction> kRegistration("scope",
                                                                    "Skips outside headers");

}  // namespace
