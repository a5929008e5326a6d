"""This part of `make gpu-check` runs the Triton sample, and holds its static figures against the driver's."""

import importlib.util
import sys

import sweeper
from sweeper import bundled

SAMPLE = "triton_matmul"
VARIED = ["n", "BLOCK_M", "num_stages"]


def launch_once(n, **config):
    """Launch the sample's kernel with no help from the static pass, and return what the loaded kernel uses."""
    sys.path.insert(0, str(bundled.KERNELS / SAMPLE))
    from timing import matmul, torch, triton

    left, right, product = torch.zeros(3, n, n, dtype=torch.float16, device="cuda")
    grid = (triton.cdiv(n, config["BLOCK_M"]), triton.cdiv(n, config["BLOCK_N"]))
    kernel = matmul[grid](left, right, product, n, **config)
    return {"ran_registers": kernel.n_regs, "ran_shared": kernel.metadata.shared}


def check_figures(static, launched, check):
    """Check each point of a table of the static pass against the same point of a table from `launch_once`."""
    points = static.merge(launched, on=VARIED, suffixes=("", "_launched")).to_dict("records")
    check(len(points) == len(static) > 0, f"{SAMPLE}: each point is both compiled and launched")
    for point in points:
        label = f"{SAMPLE} at " + " ".join(f"{name}={point[name]}" for name in VARIED)
        statuses = (point["status"], point["status_launched"])
        check(statuses in (("ok", "ok"), ("invalid", "invalid")), f"{label}: foreseen and launched as {statuses}")
        if statuses == ("ok", "ok"):
            foreseen = (point["registers"], point["dynamic_shared_memory"])
            ran = (point["ran_registers"], point["ran_shared"])
            check(foreseen == ran, f"{label}: registers and shared memory are foreseen as {foreseen}, and are {ran}")


def check_triton(folder, gpu, check):
    missing = [name for name in ("triton", "torch") if not importlib.util.find_spec(name)]
    if missing:
        print(f"skipped {SAMPLE}. To check it: {sys.executable} -m pip install {' '.join(missing)}")
        return
    timed = sweeper.run(SAMPLE, out=folder / SAMPLE).query("status != 'invalid'")
    messages = set(timed["message"].dropna()) or ""
    check(set(timed["status"]) == {"ok"}, f"{SAMPLE}: every point that fits gives the right product {messages}")
    check(timed["n"].nunique() == 2, f"{SAMPLE}: it runs at both sizes")
    is_on_gpu = set(timed["device"]) == {gpu.model}
    check(is_on_gpu and (timed["duration"] > 0).all(), f"{SAMPLE}: it is timed on the GPU")

    static = sweeper.run(SAMPLE, ["passes=[static]"], out=folder / "triton_static")
    only_launching = [f"function='{__file__}:launch_once'", "~static", "~verify", "~check", "profiler=none"]
    launched = sweeper.run(SAMPLE, only_launching, out=folder / "triton_launched")
    check_figures(static, launched, check)
