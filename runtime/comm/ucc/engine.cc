// The engine for the host's memory: UCC's collectives over UCX's transports.
//
// Its destructor takes nothing down. UCC would wait for all ranks to do so, which a rank
// that fails alone must not, and the kernel frees UCX's sockets and shared memory with the process.

#include <ucc/api/ucc.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "base/version.h"
#include "runtime/comm/ucc/log.h"
#include "runtime/comm/ucc/module.h"
#include "runtime/comm/waiting.h"

namespace ingot::comm {
namespace {

Status Check(ucc_status_t status) {
  return status >= UCC_OK ? Status() : Failed("UCC: {}", ucc_status_string(status));
}

ucc_datatype_t DataType(ElementType type) {
  // clang-format off
  switch (type) {
    case ElementType::kF32: return UCC_DT_FLOAT32;
    case ElementType::kF64: return UCC_DT_FLOAT64;
    case ElementType::kI32: return UCC_DT_INT32;
    case ElementType::kI64: return UCC_DT_INT64;
    case ElementType::kU32: return UCC_DT_UINT32;
    case ElementType::kU64: return UCC_DT_UINT64;
    default:                return UCC_DT_UINT8;
  }
  // clang-format on
}

ucc_coll_buffer_info_t Whole(const Side& side, ElementType type) {
  return {side.data, static_cast<ucc_count_t>(side.count), DataType(type), UCC_MEMORY_TYPE_HOST};
}

ucc_coll_buffer_info_v_t Divided(const Side& side, ElementType type) {
  const auto words = [](std::span<const int64_t> list) {
    return reinterpret_cast<uint64_t*>(const_cast<int64_t*>(list.data()));
  };
  return {side.data, words(side.counts), words(side.offsets), DataType(type), UCC_MEMORY_TYPE_HOST};
}

ucc_coll_args_t Arguments(const Transfer& transfer) {
  const auto& [kind, type, source, result, what] = transfer;
  ucc_coll_args_t arguments{
      .mask = UCC_COLL_ARGS_FIELD_FLAGS,
      .coll_type = UCC_COLL_TYPE_ALLREDUCE,
      .op = UCC_OP_SUM,
      .flags = UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT};
  switch (kind) {
    case Transfer::Kind::kAllReduce:
      arguments.src.info = Whole(source, type);
      arguments.dst.info = Whole(result, type);
      if (source.data == result.data) arguments.flags |= UCC_COLL_ARGS_FLAG_IN_PLACE;
      break;
    case Transfer::Kind::kReduceScatter:
      // UCC counts the blocks with the result, though it is the source that has them.
      arguments.coll_type = UCC_COLL_TYPE_REDUCE_SCATTERV;
      arguments.src.info = Whole(source, type);
      arguments.dst.info_v =
          Divided({result.data, result.count, source.counts, source.offsets}, type);
      break;
    case Transfer::Kind::kAllGather:
      arguments.coll_type = UCC_COLL_TYPE_ALLGATHERV;
      arguments.src.info = Whole(source, type);
      arguments.dst.info_v = Divided(result, type);
      break;
    case Transfer::Kind::kAllToAll:
      arguments.coll_type = UCC_COLL_TYPE_ALLTOALLV;
      arguments.src.info_v = Divided(source, type);
      arguments.dst.info_v = Divided(result, type);
      break;
  }
  return arguments;
}

class UccChannel final : public Channel {
 public:
  UccChannel(ucc_context_h context, ucc_team_h team) : context_(context), team_(team) {}

  Status Start(const Transfer& transfer) override {
    errors_at_start_ = LoggedUccErrors();
    ucc_coll_args_t arguments = Arguments(transfer);
    INGOT_RETURN_IF_ERROR(Check(ucc_collective_init(&arguments, &request_, team_)));
    return Check(ucc_collective_post(request_));
  }

  Result<bool> Test() override {
    if (ucc_collective_test(request_) > UCC_OK) {
      INGOT_RETURN_IF_ERROR(Check(ucc_context_progress(context_)));
    }
    if (LoggedUccErrors() != errors_at_start_) return Failed("UCC: a message was not delivered");
    const ucc_status_t status = ucc_collective_test(request_);
    if (status > UCC_OK) return false;
    INGOT_RETURN_IF_ERROR(Check(status));
    INGOT_RETURN_IF_ERROR(Check(ucc_collective_finalize(request_)));
    return true;
  }

 private:
  ucc_context_h context_;
  ucc_team_h team_;
  ucc_coll_req_h request_ = nullptr;
  int64_t errors_at_start_ = 0;
};

class UccEngine final : public Engine {
 public:
  explicit UccEngine(Membership& membership) : membership_(membership) {}

  Status Connect() {
    const Waiting waiting(&membership_, "the start of UCC");
    ucc_lib_config_h library_config = nullptr;
    INGOT_RETURN_IF_ERROR(Check(ucc_lib_config_read(nullptr, nullptr, &library_config)));
    WatchUccLog();
    const ucc_lib_params_t library_params{.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE,
                                          .thread_mode = UCC_THREAD_SINGLE};
    ucc_status_t status = ucc_init(&library_params, library_config, &library_);
    ucc_lib_config_release(library_config);
    INGOT_RETURN_IF_ERROR(Check(status));

    ucc_context_config_h config = nullptr;
    INGOT_RETURN_IF_ERROR(Check(ucc_context_config_read(library_, nullptr, &config)));
    const ucc_context_params_t params{.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = Bootstrap()};
    status = ucc_context_create(library_, &params, config, &context_);
    ucc_context_config_release(config);
    INGOT_RETURN_IF_ERROR(bootstrap_error_);
    return Check(status).At(
        "cannot connect the ranks (check any UCX_* variables; UCX_LOG_LEVEL=warn shows more)");
  }

  Result<std::unique_ptr<Channel>> Open(std::span<const int64_t> members) override {
    const auto [entry, is_new] = teams_.try_emplace({members.begin(), members.end()});
    if (is_new) INGOT_RETURN_IF_ERROR(CreateTeam(entry->first, entry->second));
    return std::make_unique<UccChannel>(context_, entry->second);
  }

  bool needs_progress() const override { return true; }
  // An error stays with its request.
  void Progress() override { ucc_context_progress(context_); }

  Status Shutdown() override {
    const Waiting waiting(&membership_, "the end of UCC");
    for (const auto& [members, team] : teams_) {
      INGOT_RETURN_IF_ERROR(Await(membership_, "the end of a group", [&]() -> Result<bool> {
        const ucc_status_t status = ucc_team_destroy(team);
        INGOT_RETURN_IF_ERROR(Check(status));
        return status == UCC_OK;
      }));
    }
    INGOT_RETURN_IF_ERROR(Check(ucc_context_destroy(context_)));
    INGOT_RETURN_IF_ERROR(bootstrap_error_);
    return Check(ucc_finalize(library_));
  }

 private:
  // How UCC's ranks tell each other their addresses. Each exchange is over when it returns.
  ucc_oob_coll_t Bootstrap() {
    const auto all_gather = [](void* mine, void* all, size_t size, void* engine, void** request) {
      auto& self = *static_cast<UccEngine*>(*request = engine);
      self.bootstrap_error_ =
          self.AllGather({static_cast<const char*>(mine), size}, static_cast<char*>(all));
      return self.bootstrap_error_.ok() ? UCC_OK : UCC_ERR_NO_MESSAGE;
    };
    const auto done = [](void* request) { return UCC_OK; };
    return {all_gather,
            done,
            done,
            this,
            static_cast<uint32_t>(membership_.size()),
            static_cast<uint32_t>(membership_.rank())};
  }

  Status AllGather(std::string_view mine, char* all) {
    INGOT_ASSIGN_OR_RETURN(const auto parts, membership_.Exchange("ucc", std::string(mine)));
    for (const std::string& part : parts) {
      if (part.size() != mine.size()) return BadInput("the ranks have different versions of UCC");
      all = std::ranges::copy(part, all).out;
    }
    return {};
  }

  // UCC keeps a pointer to `members`.
  Status CreateTeam(const std::vector<int64_t>& members, ucc_team_h& team) {
    ucc_team_params_t params{.mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE |
                                     UCC_TEAM_PARAM_FIELD_EP_MAP | UCC_TEAM_PARAM_FIELD_TEAM_SIZE |
                                     UCC_TEAM_PARAM_FIELD_ID,
                             .ep = static_cast<uint64_t>(
                                 std::ranges::find(members, membership_.rank()) - members.begin()),
                             .ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG,
                             .team_size = members.size(),
                             .ep_map = {.type = UCC_EP_MAP_ARRAY, .ep_num = members.size()},
                             .id = teams_.size()};
    params.ep_map.array = {const_cast<int64_t*>(members.data()), sizeof(int64_t)};
    INGOT_RETURN_IF_ERROR(Check(ucc_team_create_post(&context_, 1, &params, &team)));
    return Await(membership_, "the forming of a group", [&]() -> Result<bool> {
      Progress();
      const ucc_status_t status = ucc_team_create_test(team);
      INGOT_RETURN_IF_ERROR(Check(status));
      return status == UCC_OK;
    });
  }

  Membership& membership_;
  Status bootstrap_error_;
  ucc_lib_h library_ = nullptr;
  ucc_context_h context_ = nullptr;
  std::map<std::vector<int64_t>, ucc_team_h> teams_;
};

Result<std::unique_ptr<Engine>> OpenEngine(Membership& membership) {
  auto engine = std::make_unique<UccEngine>(membership);
  INGOT_RETURN_IF_ERROR(engine->Connect());
  return engine;
}

}  // namespace
}  // namespace ingot::comm

const ingot::comm::UccModule* ingot_ucc_module() {
  static const ingot::comm::UccModule kModule = {std::data(ingot::kVersion),
                                                 &ingot::comm::OpenEngine};
  return &kModule;
}
