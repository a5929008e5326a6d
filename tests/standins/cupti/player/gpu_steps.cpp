// These steps use the GPU.
#include <cstdio>
#include <mutex>
#include <set>

#include "../driver/gpu.h"
#include "steps.h"

namespace player {
namespace {

using namespace standin;

constexpr uint32_t DEFAULT_CAPTURE_STREAM = 13;  // CUDA cannot capture the default stream

// Work goes here unless its step names a stream. Within a capture, this is the stream that is being captured.
thread_local uint32_t usual_stream = DEFAULT_STREAM;

void require_gpu() {
    if (!initialize()) {
        refuse("a process that was forked after cuInit cannot use the GPU");
    }
}

const char* lasting_copy(const std::string& name) {
    static std::mutex mutex;
    static auto& names = *new std::set<std::string>;
    std::lock_guard lock(mutex);
    return names.insert(name).first->c_str();
}

Shape read_shape(const std::string& text) {
    Shape shape;
    sscanf(text.c_str(), "%u,%u,%u", &shape.x, &shape.y, &shape.z);
    return shape;
}

Api api_of(const Step& step) {
    return choose<Api>(step.text("api", "runtime"), {
        {"runtime", Api::runtime},
        {"driver", Api::driver},
        {"ex", Api::ex},
        {"ptsz", Api::ptsz},
        {"chevrons", Api::chevrons},
    });
}

// Add what all kinds of work have, and ask for the work as often as the step says.
void ask_for(Work work, const Step& step, void (*ask)(const Work&, Api)) {
    work.nanoseconds = std::stoull(step.arguments.back());
    work.device = step.number("device", 0);
    work.stream = step.number("stream", usual_stream);
    work.mishap = choose<Mishap>(step.text("record", "whole"), {
        {"whole", Mishap::none},
        {"dropped", Mishap::dropped},
        {"lost", Mishap::lost},
        {"untimed", Mishap::untimed},
        {"unended", Mishap::unended},
        {"invalid", Mishap::invalid},
    });
    Api api = api_of(step);
    require_gpu();
    for (unsigned left = step.number("calls", 1); left > 0; --left) {
        ask(work, api);
    }
}

void play_kernel(const Step& step) {
    Work kernel;
    kernel.name = lasting_copy(step.arguments[0]);
    kernel.grid = read_shape(step.text("grid", "8"));
    kernel.block = read_shape(step.text("block", "64"));
    kernel.registers = step.number("registers", 32);
    kernel.static_shared = step.number("static", 0);
    kernel.dynamic_shared = step.number("dynamic", 0);
    kernel.local = step.number("local", 0);
    ask_for(kernel, step, launch_kernel);
}

void play_copy(const Step& step) {
    Work copy;
    copy.kind = choose<WorkKind>(step.arguments[0], {
        {"in", WorkKind::copy_in},
        {"out", WorkKind::copy_out},
        {"within", WorkKind::copy_within},
        {"peer", WorkKind::copy_peer},
    });
    copy.bytes = std::stoull(step.arguments[1]);
    ask_for(copy, step, copy_memory);
}

void play_memset(const Step& step) {
    Work memset;
    memset.kind = WorkKind::memset;
    memset.bytes = std::stoull(step.arguments[0]);
    ask_for(memset, step, set_memory);
}

void play_capture(const Step& step) {
    require_gpu();
    uint32_t stream_before = usual_stream;
    usual_stream = step.number("stream", DEFAULT_CAPTURE_STREAM);
    begin_capture(usual_stream, api_of(step));
    perform(step.body);
    end_capture(usual_stream, step.arguments[0], api_of(step));
    usual_stream = stream_before;
}

void play_join(const Step& step) { join_capture(usual_stream, step.number("stream", usual_stream)); }

void play_graph(const Step& step) {
    for (unsigned left = step.number("calls", 1); left > 0; --left) {
        launch_graph(step.arguments[0], step.number("stream", usual_stream), api_of(step));
    }
}

void play_together(const Step& step) {
    hold_work();
    perform(step.body);
    release_work();
}

template <void (*action)(Api)>
void play_switch(const Step& step) {
    require_gpu();
    action(api_of(step));
}

template <void (*action)()>
void play_on_gpu(const Step&) {
    require_gpu();
    action();
}

}  // namespace

void finish_play() {
    if (is_initialized()) {
        synchronize();
    }
}

Verbs gpu_verbs() {
    return {
        {"kernel", {2, false, play_kernel}},
        {"copy", {3, false, play_copy}},
        {"memset", {2, false, play_memset}},
        {"capture", {1, true, play_capture}},
        {"join", {0, false, play_join}},
        {"condition", {0, false, play_on_gpu<create_condition>}},
        {"graph", {1, false, play_graph}},
        {"together", {0, true, play_together}},
        {"init", {0, false, play_on_gpu<require_gpu>}},
        {"sync", {0, false, play_on_gpu<synchronize>}},
        {"reset", {0, false, play_on_gpu<reset_device>}},
        {"profiler-start", {0, false, play_switch<start_profiler>}},
        {"profiler-stop", {0, false, play_switch<stop_profiler>}},
        {"fatal", {0, false, play_on_gpu<break_tool>}},
    };
}

}  // namespace player
