"""Stands in for the driver under NVIDIA's Python binding, with the binding's own types and errors."""

import pynvml


def pretend_gpus(monkeypatch, *gpus):
    """Each is a name with its MiB in all, its MiB in use and its load. None is a figure that it lacks."""

    def lacking(value):
        if value is None:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return value

    def memory(gpu):
        return pynvml.c_nvmlMemory_t(total=lacking(gpu[1]) * 2**20, used=gpu[2] * 2**20)

    answers = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlSystemGetDriverVersion": lambda: "580.1",
        "nvmlDeviceGetCount": lambda: len(gpus),
        "nvmlDeviceGetHandleByIndex": lambda index: lacking(gpus[index]),
        "nvmlDeviceGetName": lambda gpu: gpu[0],
        "nvmlDeviceGetMemoryInfo": memory,
        "nvmlDeviceGetUtilizationRates": lambda gpu: pynvml.c_nvmlUtilization_t(gpu=lacking(gpu[3])),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
