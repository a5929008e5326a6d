"""A stand-in for NVTX, which tells the stand-in profilers of its ranges by printing them."""


def start_range(name):
    print("OPEN", name, flush=True)
    return name


def end_range(name):
    print("CLOSE", name, flush=True)
