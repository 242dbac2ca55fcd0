#include "api/telemetry/codes.h"

#include <CL/cl_ext.h>
#include <cuda.h>
#include <driver_types.h>

namespace wattline::api::telemetry {
namespace {

// The runtime's names stand for the driver's too. A fault in a running kernel is what Metal calls a
// command buffer's error, and capturing a graph is its encoding. Left unknown are six errors that
// have been deprecated since CUDA 3.1.
wattline_error_code code_of_cuda(std::int64_t native) {
  switch (native) {
    case cudaSuccess: return WATTLINE_ERROR_SUCCESS;
    case cudaErrorNoDevice: return WATTLINE_ERROR_DEVICE_NOT_FOUND;
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorCompatNotSupportedOnDevice: return WATTLINE_ERROR_DEVICE_NOT_SUPPORTED;
    case cudaErrorInvalidDevice: return WATTLINE_ERROR_INVALID_DEVICE;
    case cudaErrorInitializationError:
    case cudaErrorDeviceUninitialized:
    case cudaErrorSystemNotReady:
    case cudaErrorMpsServerNotReady: return WATTLINE_ERROR_DEVICE_NOT_READY;
    case cudaErrorContextIsDestroyed:
    case cudaErrorMpsClientTerminated: return WATTLINE_ERROR_DEVICE_LOST;
    case cudaErrorCudartUnloading:
    case cudaErrorDevicesUnavailable:
    case cudaErrorDeviceNotLicensed: return WATTLINE_ERROR_DEVICE_UNAVAILABLE;
    case cudaErrorMemoryAllocation: return WATTLINE_ERROR_OUT_OF_MEMORY;
    case cudaErrorMapBufferObjectFailed: return WATTLINE_ERROR_RESOURCE_ALLOCATION_FAILED;
    case cudaErrorLaunchFailure:
    case cudaErrorPriorLaunchFailure:
    case cudaErrorIllegalAddress:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorTensorMemoryLeak:
    case cudaErrorContained: return WATTLINE_ERROR_COMMAND_BUFFER_ERROR;
    case cudaErrorStreamCaptureUnsupported:
    case cudaErrorStreamCaptureInvalidated:
    case cudaErrorStreamCaptureMerge:
    case cudaErrorStreamCaptureUnmatched:
    case cudaErrorStreamCaptureUnjoined:
    case cudaErrorStreamCaptureIsolation:
    case cudaErrorStreamCaptureImplicit:
    case cudaErrorStreamCaptureWrongThread:
    case cudaErrorCapturedEvent:
    case cudaErrorGraphExecUpdateFailure: return WATTLINE_ERROR_COMMAND_ENCODER_ERROR;
    case cudaErrorNotReady: return WATTLINE_ERROR_NOT_READY;
    case cudaErrorLaunchTimeout:
    case cudaErrorTimeout: return WATTLINE_ERROR_TIMEOUT;
    case cudaErrorDeviceAlreadyInUse:
    case cudaErrorAlreadyAcquired: return WATTLINE_ERROR_BUSY;
    case cudaErrorMpsMaxClientsReached:
    case cudaErrorMpsMaxConnectionsReached: return WATTLINE_ERROR_TEMPORARY_RESOURCE_UNAVAILABLE;
    case cudaErrorInvalidKernelImage:
    case cudaErrorInvalidPtx:
    case cudaErrorInvalidSource:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorJitCompilationDisabled:
    case cudaErrorSharedObjectSymbolNotFound:
    case cudaErrorSharedObjectInitFailed:
    case cudaErrorDuplicateVariableName:
    case cudaErrorDuplicateTextureName:
    case cudaErrorDuplicateSurfaceName: return WATTLINE_ERROR_COMPILATION_ERROR;
    case cudaErrorProfilerDisabled:
    case cudaErrorProfilerNotInitialized:
    case cudaErrorProfilerAlreadyStarted:
    case cudaErrorProfilerAlreadyStopped:
    case cudaErrorMissingConfiguration:
    case cudaErrorIncompatibleDriverContext:
    case cudaErrorUnmapBufferObjectFailed:
    case cudaErrorArrayIsMapped:
    case cudaErrorAlreadyMapped:
    case cudaErrorNotMapped:
    case cudaErrorNotMappedAsArray:
    case cudaErrorNotMappedAsPointer:
    case cudaErrorIllegalState:
    case cudaErrorLossyQuery:
    case cudaErrorLaunchIncompatibleTexturing:
    case cudaErrorPeerAccessAlreadyEnabled:
    case cudaErrorPeerAccessNotEnabled:
    case cudaErrorSetOnActiveProcess:
    case cudaErrorHostMemoryAlreadyRegistered:
    case cudaErrorHostMemoryNotRegistered:
    case cudaErrorNotPermitted:
    case cudaErrorFunctionNotLoaded:
    case CUDA_ERROR_CONTEXT_ALREADY_CURRENT: return WATTLINE_ERROR_INVALID_OPERATION;
    case cudaErrorInvalidValue:
    case cudaErrorInvalidConfiguration:
    case cudaErrorInvalidPitchValue:
    case cudaErrorInvalidSymbol:
    case cudaErrorInvalidHostPointer:
    case cudaErrorInvalidDevicePointer:
    case cudaErrorInvalidTexture:
    case cudaErrorInvalidTextureBinding:
    case cudaErrorInvalidChannelDescriptor:
    case cudaErrorInvalidMemcpyDirection:
    case cudaErrorInvalidFilterSetting:
    case cudaErrorInvalidNormSetting:
    case cudaErrorInvalidSurface:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorInvalidGraphicsContext:
    case cudaErrorInvalidResourceHandle:
    case cudaErrorInvalidClusterSize:
    case cudaErrorInvalidResourceType:
    case cudaErrorInvalidResourceConfiguration:
    case cudaErrorFileNotFound:
    case cudaErrorSymbolNotFound: return WATTLINE_ERROR_INVALID_ARGUMENT;
    case cudaErrorStartupFailure:
    case CUDA_ERROR_KEY_ROTATION: return WATTLINE_ERROR_INTERNAL_ERROR;
    case cudaErrorLaunchOutOfResources:
    case cudaErrorLaunchMaxDepthExceeded:
    case cudaErrorSyncDepthExceeded:
    case cudaErrorLaunchPendingCountExceeded:
    case cudaErrorTooManyPeers:
    case cudaErrorCooperativeLaunchTooLarge: return WATTLINE_ERROR_RESOURCE_LIMIT_EXCEEDED;
    case cudaErrorOperatingSystem:
    case cudaErrorMpsConnectionFailed:
    case cudaErrorMpsRpcFailure: return WATTLINE_ERROR_SYSTEM_FAILURE;
    case cudaErrorECCUncorrectable:
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorExternalDevice: return WATTLINE_ERROR_HARDWARE_FAILURE;
    case cudaErrorStubLibrary:
    case cudaErrorInsufficientDriver:
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorSystemDriverMismatch:
    case cudaErrorSoftwareValidityNotEstablished: return WATTLINE_ERROR_DRIVER_ERROR;
    case cudaErrorNotSupported:
    case cudaErrorNotYetImplemented:
    case cudaErrorUnsupportedLimit:
    case cudaErrorPeerAccessUnsupported:
    case cudaErrorUnsupportedExecAffinity:
    case cudaErrorUnsupportedDevSideSync:
    case cudaErrorLaunchFileScopedTex:
    case cudaErrorLaunchFileScopedSurf:
    case cudaErrorCdpNotSupported:
    case cudaErrorCdpVersionMismatch: return WATTLINE_ERROR_UNSUPPORTED_FEATURE;
    default: return WATTLINE_ERROR_UNKNOWN;
  }
}

wattline_error_code code_of_opencl(std::int64_t native) {
  switch (native) {
    case CL_SUCCESS: return WATTLINE_ERROR_SUCCESS;
    case CL_DEVICE_NOT_FOUND:
    case CL_PLATFORM_NOT_FOUND_KHR: return WATTLINE_ERROR_DEVICE_NOT_FOUND;
    case CL_INVALID_DEVICE:
    case CL_INVALID_DEVICE_TYPE:
    case CL_INVALID_PLATFORM: return WATTLINE_ERROR_INVALID_DEVICE;
    case CL_CONTEXT_TERMINATED_KHR: return WATTLINE_ERROR_DEVICE_LOST;
    case CL_DEVICE_NOT_AVAILABLE: return WATTLINE_ERROR_DEVICE_UNAVAILABLE;
    case CL_OUT_OF_HOST_MEMORY: return WATTLINE_ERROR_OUT_OF_MEMORY;
    case CL_OUT_OF_RESOURCES:
    case CL_MAP_FAILURE:
    case CL_DEVICE_PARTITION_FAILED: return WATTLINE_ERROR_RESOURCE_ALLOCATION_FAILED;
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return WATTLINE_ERROR_BUFFER_ALLOCATION_FAILED;
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
    case CL_INVALID_COMMAND_BUFFER_KHR: return WATTLINE_ERROR_COMMAND_BUFFER_ERROR;
    case CL_INVALID_COMMAND_QUEUE:
    case CL_INVALID_QUEUE_PROPERTIES:
    case CL_INVALID_DEVICE_QUEUE:
    case CL_INCOMPATIBLE_COMMAND_QUEUE_KHR: return WATTLINE_ERROR_INVALID_COMMAND_QUEUE;
    case CL_PROFILING_INFO_NOT_AVAILABLE: return WATTLINE_ERROR_NOT_READY;
    case CL_BUILD_PROGRAM_FAILURE:
    case CL_COMPILE_PROGRAM_FAILURE:
    case CL_LINK_PROGRAM_FAILURE:
    case CL_INVALID_BINARY:
    case CL_INVALID_BUILD_OPTIONS:
    case CL_INVALID_COMPILER_OPTIONS:
    case CL_INVALID_LINKER_OPTIONS:
    case CL_INVALID_PROGRAM_EXECUTABLE:
    case CL_INVALID_KERNEL_DEFINITION: return WATTLINE_ERROR_COMPILATION_ERROR;
    case CL_INVALID_OPERATION: return WATTLINE_ERROR_INVALID_OPERATION;
    case CL_MEM_COPY_OVERLAP:
    case CL_IMAGE_FORMAT_MISMATCH:
    case CL_MISALIGNED_SUB_BUFFER_OFFSET:
    case CL_INVALID_VALUE:
    case CL_INVALID_CONTEXT:
    case CL_INVALID_HOST_PTR:
    case CL_INVALID_MEM_OBJECT:
    case CL_INVALID_IMAGE_FORMAT_DESCRIPTOR:
    case CL_INVALID_IMAGE_SIZE:
    case CL_INVALID_SAMPLER:
    case CL_INVALID_PROGRAM:
    case CL_INVALID_KERNEL_NAME:
    case CL_INVALID_KERNEL:
    case CL_INVALID_ARG_INDEX:
    case CL_INVALID_ARG_VALUE:
    case CL_INVALID_ARG_SIZE:
    case CL_INVALID_KERNEL_ARGS:
    case CL_INVALID_WORK_DIMENSION:
    case CL_INVALID_WORK_GROUP_SIZE:
    case CL_INVALID_WORK_ITEM_SIZE:
    case CL_INVALID_GLOBAL_OFFSET:
    case CL_INVALID_EVENT_WAIT_LIST:
    case CL_INVALID_EVENT:
    case CL_INVALID_GL_OBJECT:
    case CL_INVALID_BUFFER_SIZE:
    case CL_INVALID_MIP_LEVEL:
    case CL_INVALID_GLOBAL_WORK_SIZE:
    case CL_INVALID_PROPERTY:
    case CL_INVALID_IMAGE_DESCRIPTOR:
    case CL_INVALID_DEVICE_PARTITION_COUNT:
    case CL_INVALID_PIPE_SIZE:
    case CL_INVALID_SPEC_ID: return WATTLINE_ERROR_INVALID_ARGUMENT;
    case CL_MAX_SIZE_RESTRICTION_EXCEEDED: return WATTLINE_ERROR_RESOURCE_LIMIT_EXCEEDED;
    case CL_COMPILER_NOT_AVAILABLE:
    case CL_LINKER_NOT_AVAILABLE:
    case CL_IMAGE_FORMAT_NOT_SUPPORTED:
    case CL_KERNEL_ARG_INFO_NOT_AVAILABLE: return WATTLINE_ERROR_UNSUPPORTED_FEATURE;
    default: return WATTLINE_ERROR_UNKNOWN;
  }
}

// Apple's headers exist only on its systems, so the names stand beside the numbers.
wattline_error_code code_of_metal_command_buffer(std::int64_t native) {
  switch (native) {
    case 0: return WATTLINE_ERROR_SUCCESS;                   // None
    case 1: return WATTLINE_ERROR_INTERNAL_ERROR;            // Internal
    case 2: return WATTLINE_ERROR_TIMEOUT;                   // Timeout
    case 3: return WATTLINE_ERROR_COMMAND_BUFFER_ERROR;      // PageFault
    case 4: return WATTLINE_ERROR_DEVICE_LOST;               // AccessRevoked
    case 7: return WATTLINE_ERROR_DEVICE_UNAVAILABLE;        // NotPermitted
    case 8: return WATTLINE_ERROR_OUT_OF_MEMORY;             // OutOfMemory
    case 9: return WATTLINE_ERROR_INVALID_ARGUMENT;          // InvalidResource
    case 10: return WATTLINE_ERROR_RESOURCE_LIMIT_EXCEEDED;  // Memoryless
    case 11: return WATTLINE_ERROR_DEVICE_REMOVED;           // DeviceRemoved
    case 12: return WATTLINE_ERROR_COMMAND_BUFFER_ERROR;     // StackOverflow
    default: return WATTLINE_ERROR_UNKNOWN;
  }
}

wattline_error_code code_of_metal_library(std::int64_t native) {
  switch (native) {
    case 1: return WATTLINE_ERROR_UNSUPPORTED_FEATURE;  // Unsupported
    case 2: return WATTLINE_ERROR_INTERNAL_ERROR;       // Internal
    case 3: return WATTLINE_ERROR_COMPILATION_ERROR;    // CompileFailure
    case 4: return WATTLINE_ERROR_SUCCESS;              // CompileWarning: the library was made
    case 5:                                             // FunctionNotFound
    case 6: return WATTLINE_ERROR_INVALID_ARGUMENT;     // FileNotFound
    default: return WATTLINE_ERROR_UNKNOWN;
  }
}

}  // namespace

wattline_error_code code_of(NativeError error) {
  switch (error.domain) {
    case WATTLINE_DOMAIN_CUDA: return code_of_cuda(error.code);
    case WATTLINE_DOMAIN_OPENCL: return code_of_opencl(error.code);
    case WATTLINE_DOMAIN_METAL_COMMAND_BUFFER: return code_of_metal_command_buffer(error.code);
    case WATTLINE_DOMAIN_METAL_LIBRARY: return code_of_metal_library(error.code);
    default: return WATTLINE_ERROR_UNKNOWN;
  }
}

}  // namespace wattline::api::telemetry
