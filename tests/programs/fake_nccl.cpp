// Makes the NVTX calls that NCCL's functions make, with payloads of the same schemas.
#include <nvtx3/nvToolsExtPayload.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace {

struct Call {
  std::uint64_t communicator;
  std::size_t bytes;
};

struct Description {
  std::uint64_t communicator;
  int ranks;
  int rank;
  int device;
};

nvtxDomainHandle_t domain() {
  static auto* const handle = nvtxDomainCreateA("NCCL");
  return handle;
}

nvtxPayloadSchemaEntry_t entry(std::uint64_t type, const char* name, std::size_t offset) {
  return {.type = type, .name = name, .offset = offset};
}

const auto communicator_entry = entry(NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "NCCL communicator ID", 0);

std::uint64_t registered(int number, std::size_t size,
                         const std::vector<nvtxPayloadSchemaEntry_t>& entries) {
  const nvtxPayloadSchemaAttr_t schema{
      .fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE |
                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID,
      .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
      .entries = entries.data(),
      .numEntries = entries.size(),
      .payloadStaticSize = size,
      .schemaId = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + static_cast<std::uint64_t>(number)};
  nvtxPayloadSchemaRegister(domain(), &schema);
  return schema.schemaId;
}

void push(const char* name, const nvtxPayloadData_t* data) {
  nvtxEventAttributes_t attributes{.version = NVTX_VERSION, .size = sizeof attributes};
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(domain(), name);
  if (data) {
    attributes.payloadType = NVTX_PAYLOAD_TYPE_EXT;
    attributes.reserved0 = 1;
    attributes.payload.ullValue = reinterpret_cast<std::uintptr_t>(data);
  }
  nvtxDomainRangePushEx(domain(), &attributes);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void init(const char* name, int number, std::uint64_t communicator, int ranks, int rank) {
  push(name, nullptr);
  const Description payload{communicator, ranks, rank, 0};
  const std::uint64_t schema = registered(
      number, sizeof payload,
      {communicator_entry,
       entry(NVTX_PAYLOAD_ENTRY_TYPE_INT, "No. of ranks", offsetof(Description, ranks)),
       entry(NVTX_PAYLOAD_ENTRY_TYPE_INT, "Rank", offsetof(Description, rank)),
       entry(NVTX_PAYLOAD_ENTRY_TYPE_INT, "CUDA device", offsetof(Description, device))});
  const nvtxPayloadData_t data{schema, sizeof payload, &payload};
  nvtxRangePopPayload(domain(), &data, 1);
}

void begin(const char* name, int number, std::uint64_t communicator) {
  const Call payload{communicator, 4'096};
  const std::uint64_t schema = registered(
      number, sizeof payload,
      {communicator_entry,
       entry(NVTX_PAYLOAD_ENTRY_TYPE_SIZE, "Message size [bytes]", offsetof(Call, bytes))});
  const nvtxPayloadData_t data{schema, sizeof payload, &payload};
  push(name, &data);
}

// As releases did before they named the communicator.
void begin_old(const char* name, int number) {
  const std::size_t bytes = 4'096;
  const std::uint64_t schema = registered(
      number, sizeof bytes, {entry(NVTX_PAYLOAD_ENTRY_TYPE_SIZE, "Message size [bytes]", 0)});
  const nvtxPayloadData_t data{schema, sizeof bytes, &bytes};
  push(name, &data);
}

void begin_plain(const char* name) { push(name, nullptr); }

void finish() { nvtxDomainRangePop(domain()); }
}
#pragma GCC visibility pop
