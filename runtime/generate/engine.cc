#include "runtime/generate/engine.h"

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include "base/option.h"

namespace ingot::generate {

Result<std::unique_ptr<Engine>> Engine::Start(const manifest::Generation& model,
                                              std::unique_ptr<job::Session> session,
                                              const SchedulerOptions& options,
                                              int64_t max_requests) {
  // The first call allocates the pool. If that fails, it should not be a request's error.
  Batch first(model, options.blocks);
  first.Add(std::array<Token, 1>{}, /*position=*/0, std::array<BlockId, 1>{}, /*wanted=*/1);
  INGOT_RETURN_IF_ERROR(first.Run(*session).status());

  std::unique_ptr<Engine> engine(new Engine(model, std::move(session), options, max_requests));
  engine->session_->set_poller(engine.get());
  engine->thread_ = std::thread(&Engine::Serve, engine.get());
  return engine;
}

Engine::Engine(manifest::Generation model, std::unique_ptr<job::Session> session,
               const SchedulerOptions& options, int64_t max_requests)
    : model_(std::move(model)),
      context_(std::min(model_.context, options.blocks * model_.block_tokens)),
      session_(std::move(session)),
      scheduler_(model_, options),
      queue_(max_requests, scheduler_.statistics()) {}

Result<std::shared_ptr<Request>> Engine::Submit(std::span<const Token> prompt,
                                                const RequestOptions& options) {
  INGOT_RETURN_IF_ERROR(CheckPrompt(prompt));
  INGOT_RETURN_IF_ERROR(CheckTokens("stop", options.stop_tokens));
  INGOT_RETURN_IF_ERROR(options.sampling.Check());
  if (options.max_tokens < 0) return BadInput("max_tokens is negative: {}", options.max_tokens);

  const int64_t room = context_ - std::ssize(prompt);
  const int64_t max_tokens = options.max_tokens > 0 ? std::min(options.max_tokens, room) : room;
  std::vector<Token> stop_tokens = options.ignore_eos ? std::vector<Token>() : model_.end_tokens;
  for (const Token token : options.stop_tokens) stop_tokens.push_back(token);
  const auto request = std::make_shared<Request>(
      Sequence(prompt, options.sampling, std::ssize(prompt) + max_tokens, std::move(stop_tokens)),
      options.tag);
  INGOT_ASSIGN_OR_RETURN(const bool has_room, queue_.Submit(request));
  return has_room ? request : nullptr;
}

Status Engine::CheckPrompt(std::span<const Token> prompt) const {
  if (prompt.empty()) return BadInput("the prompt has no tokens");
  if (std::ssize(prompt) >= model_.context) {
    return BadInput(
        "the prompt has {} tokens, and the model's context is {} tokens, the answer included",
        prompt.size(), model_.context);
  }
  if (std::ssize(prompt) >= context_) {
    return BadInput(
        "the prompt has {} tokens, and the KV cache holds a context of {} tokens, the answer "
        "included; raise {}",
        prompt.size(), context_, Option("cache-memory"));
  }
  return CheckTokens("prompt", prompt);
}

Status Engine::CheckTokens(std::string_view kind, std::span<const Token> tokens) const {
  for (const Token token : tokens) {
    if (token >= 0 && token < model_.vocabulary) continue;
    return BadInput("the {} token {} is outside the model's vocabulary of {} tokens", kind, token,
                    model_.vocabulary);
  }
  return {};
}

void Engine::Close() {
  queue_.Close();
  is_closing_ = true;
  const std::lock_guard lock(closing_);
  if (thread_.joinable()) thread_.join();
  session_.reset();
}

void Engine::Serve() try {
  while (queue_.Feed(scheduler_)) {
    const std::vector<Sequence*> served = scheduler_.Step(*session_);
    queue_.Deliver(served, scheduler_.statistics());
  }
} catch (const std::exception& error) {
  queue_.Close(Failed("the generator has stopped: {}", error.what()));
}

Status Engine::Poll() {
  return is_closing_ ? Status(StatusCode::kDeadline, "the generator is closed") : Status();
}

}  // namespace ingot::generate
