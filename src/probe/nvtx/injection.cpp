// NVTX's injection interface. Every library that embeds NVTX calls it once, with its own tables.
#include <nvtx3/nvToolsExtPayload.h>

#include "probe/first_copy.h"
#include "probe/guard.h"
#include "probe/nvtx/messages.h"
#include "probe/nvtx/nccl.h"
#include "probe/process.h"
#include "probe/thread_state.h"

namespace wattline::probe::nvtx {
namespace {

using channel::default_domain;
using channel::ThreadEvent;
using Attributes = const nvtxEventAttributes_t*;

constexpr int untracked = NVTX_NO_PUSH_POP_TRACKING;

// Each hook is the test of the level and a jump to one of these. Keeping them out of line keeps
// their register saves off the path taken at level `off`.
template <typename Message>
[[gnu::noinline]] int record_push(Domain domain, Message message, std::uint32_t epoch) {
  ThreadState* thread = ThreadState::get(epoch);
  if (!thread) return untracked;
  return thread->push(domain, quick_label(thread->recent_labels(), domain, message));
}

[[gnu::noinline]] int record_pop(Domain domain, std::uint32_t epoch) {
  ThreadState* thread = ThreadState::get(epoch);
  return thread ? thread->pop(domain) : untracked;
}

template <typename Message>
[[gnu::noinline]] nvtxRangeId_t record_start(Domain domain, Message message, std::uint32_t epoch) {
  ThreadState* thread = ThreadState::get(epoch);
  if (!thread) return 0;
  return start_range(*thread, domain, quick_label(thread->recent_labels(), domain, message));
}

[[gnu::noinline]] void record_end(nvtxRangeId_t range, std::uint32_t epoch) {
  if (ThreadState* thread = ThreadState::get(epoch)) end_range(*thread, range);
}

template <typename Message>
[[gnu::noinline]] void record_event(ThreadEvent event, std::uint32_t id, Domain domain,
                                    Message message, std::uint32_t epoch) {
  if (ThreadState* thread = ThreadState::get(epoch)) {
    const Label label = quick_label(thread->recent_labels(), domain, message);
    thread->write(channel::ThreadRecord{now(), id, label, domain, event});
  }
}

template <typename Message>
int push_in(nvtxDomainHandle_t domain, Message message) {
  const std::uint32_t epoch = current_epoch();
  return epoch == 0 ? untracked : record_push(domain_from(domain), message, epoch);
}

int pop_in(nvtxDomainHandle_t domain) {
  const std::uint32_t epoch = current_epoch();
  return epoch == 0 ? untracked : record_pop(domain_from(domain), epoch);
}

// A collective lies inside its range.
[[gnu::noinline]] int push_of_nccl(nvtxDomainHandle_t domain, Attributes attributes) {
  const int depth = push_in(domain, attributes);
  nccl::pushed(attributes);
  return depth;
}

[[gnu::noinline]] int pop_of_nccl(nvtxDomainHandle_t domain, const nvtxPayloadData_t* payload) {
  nccl::popped(payload);
  return pop_in(domain);
}

int push_in_domain(nvtxDomainHandle_t domain, Attributes attributes) {
  return nccl::is_its(domain) ? push_of_nccl(domain, attributes) : push_in(domain, attributes);
}

int pop_in_domain(nvtxDomainHandle_t domain) {
  return nccl::is_its(domain) ? pop_of_nccl(domain, nullptr) : pop_in(domain);
}

int pop_with_payload(nvtxDomainHandle_t domain, const nvtxPayloadData_t* data, size_t count) {
  return nccl::is_its(domain) ? pop_of_nccl(domain, count > 0 ? data : nullptr) : pop_in(domain);
}

// A schema that asks for no number of its own gets 0, which says that it was not registered.
std::uint64_t register_schema(nvtxDomainHandle_t domain, const nvtxPayloadSchemaAttr_t* schema) {
  if (!schema || (schema->fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID) == 0) return 0;
  if (nccl::is_its(domain)) nccl::add_schema(*schema);
  return schema->schemaId;
}

template <typename Message>
nvtxRangeId_t start_in(nvtxDomainHandle_t domain, Message message) {
  const std::uint32_t epoch = current_epoch();
  return epoch == 0 ? 0 : record_start(domain_from(domain), message, epoch);
}

void end_in(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t range) {
  if (const std::uint32_t epoch = current_epoch()) record_end(range, epoch);
}

template <typename Message>
void mark_in(nvtxDomainHandle_t domain, Message message) {
  if (const std::uint32_t epoch = current_epoch()) {
    record_event(ThreadEvent::mark, 0, domain_from(domain), message, epoch);
  }
}

template <typename Message>
void name_thread(std::uint32_t thread_id, Message name) {
  if (const std::uint32_t epoch = current_epoch()) {
    record_event(ThreadEvent::name_thread, thread_id, default_domain, name, epoch);
  }
}

template <auto hook, typename... Arguments>
auto in_default_domain(Arguments... arguments) {
  return hook(nullptr, arguments...);
}

// The payload extension's calls carry their names in their payloads, where none is looked for.
template <auto hook>
auto unnamed(nvtxDomainHandle_t domain, const nvtxPayloadData_t* /*data*/, size_t /*count*/) {
  return hook(domain, Attributes{nullptr});
}

// These two work at every level, since the program keeps their results.
template <typename Message>
nvtxStringHandle_t register_string(nvtxDomainHandle_t domain, Message text) {
  return handle_of(domain_from(domain), label_from(domain_from(domain), text));
}

nvtxDomainHandle_t create_domain(const char* name) {
  auto* const handle = handle_of(domain_of(bounded(name)));
  return bounded(name) == nccl::domain_name ? nccl::as_its(handle) : handle;
}

nvtxDomainHandle_t create_wide_domain(const wchar_t* name) {
  Domain domain = default_domain;
  guarded([&] { domain = domain_of(to_utf8(name)); });
  return handle_of(domain);
}

// One module's slots. An older NVTX has fewer.
class Module {
 public:
  Module(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (!callbacks.GetModuleFunctionTable(module, &table_, &size_)) size_ = 0;
  }

  template <typename Function>
  void set(unsigned slot, Function* hook) const {
    if (slot < size_ && table_[slot]) *table_[slot] = reinterpret_cast<NvtxFunctionPointer>(hook);
  }

 private:
  NvtxFunctionTable table_ = nullptr;
  unsigned size_ = 0;
};

// NVTX numbers the variants of a call consecutively: attributes, ASCII, wide.
template <typename Message>
void install_variant(const Module& core, unsigned variant) {
  core.set(NVTX_CBID_CORE_MarkEx + variant, &in_default_domain<mark_in<Message>, Message>);
  core.set(NVTX_CBID_CORE_RangeStartEx + variant, &in_default_domain<start_in<Message>, Message>);
  core.set(NVTX_CBID_CORE_RangePushEx + variant, &in_default_domain<push_in<Message>, Message>);
}

void install(const NvtxExportTableCallbacks& callbacks) {
  const Module core(callbacks, NVTX_CB_MODULE_CORE);
  install_variant<Attributes>(core, 0);
  install_variant<const char*>(core, 1);
  install_variant<const wchar_t*>(core, 2);
  core.set(NVTX_CBID_CORE_RangeEnd, &in_default_domain<end_in, nvtxRangeId_t>);
  core.set(NVTX_CBID_CORE_RangePop, &in_default_domain<pop_in>);
  core.set(NVTX_CBID_CORE_NameOsThreadA, &name_thread<const char*>);
  core.set(NVTX_CBID_CORE_NameOsThreadW, &name_thread<const wchar_t*>);

  const Module domains(callbacks, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainMarkEx, &mark_in<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, &start_in<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, &end_in);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, &push_in_domain);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, &pop_in_domain);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, &register_string<const char*>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, &register_string<const wchar_t*>);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, &create_domain);
  domains.set(NVTX_CBID_CORE2_DomainCreateW, &create_wide_domain);
}

void install(const nvtxExtModuleSegment_t& segment) {
  const auto set = [&](std::size_t slot, auto* hook) {
    if (slot < segment.slotCount) segment.functionSlots[slot] = reinterpret_cast<intptr_t>(hook);
  };
  set(NVTX3EXT_CBID_nvtxMarkPayload, &unnamed<mark_in<Attributes>>);
  set(NVTX3EXT_CBID_nvtxRangePushPayload, &unnamed<push_in_domain>);
  set(NVTX3EXT_CBID_nvtxRangeStartPayload, &unnamed<start_in<Attributes>>);
  set(NVTX3EXT_CBID_nvtxRangePopPayload, &pop_with_payload);
  set(NVTX3EXT_CBID_nvtxPayloadSchemaRegister, &register_schema);
  set(
      NVTX3EXT_CBID_nvtxRangeEndPayload,
      +[](nvtxDomainHandle_t domain, nvtxRangeId_t range, const nvtxPayloadData_t*, size_t) {
        end_in(domain, range);
      });
}

}  // namespace
}  // namespace wattline::probe::nvtx

// Returning zero makes NVTX turn its calls into no-ops, which is right where nothing records.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t get_export_table) {
  WATTLINE_FORWARD(InitializeInjectionNvtx2, get_export_table);
  if (!wattline::probe::Process::get()) return 0;
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_export_table(NVTX_ETID_CALLBACKS));
  if (!callbacks) return 0;
  wattline::probe::nvtx::install(*callbacks);
  return 1;
}

extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(
    nvtxExtModuleInfo_t* module) {
  WATTLINE_FORWARD(InitializeInjectionNvtxExtension, module);
  if (!wattline::probe::Process::get()) return 0;
  if (module->moduleId == NVTX_EXT_PAYLOAD_MODULEID && module->segmentsCount > 0) {
    wattline::probe::nvtx::install(module->segments[0]);
  }
  return 1;
}
