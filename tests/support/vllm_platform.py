"""A machine with no accelerator. vLLM loads this before most of itself can be imported."""

from vllm.platforms.interface import Platform, PlatformEnum


class MadeUpPlatform(Platform):
    _enum = PlatformEnum.OOT
    device_name = device_type = "cpu"

    @classmethod
    def check_and_update_config(cls, vllm_config):
        vllm_config.parallel_config.worker_cls = "vllm.v1.worker.worker_base.WorkerBase"

    @classmethod
    def get_device_name(cls, device_id=0):
        return "made up"

    @classmethod
    def get_device_total_memory(cls, device_id=0):
        return 1 << 30

    @classmethod
    def import_kernels(cls):
        pass
