#include "requests.h"

#include <string.h>

#include <atomic>

#include "activities.h"
#include "trace.h"

namespace requests {
namespace {

enum class Purpose : uint8_t {
    NONE,
    KERNEL,
    GRAPH,
    MEMORY,
    BEGIN_CAPTURE,
    END_CAPTURE,
    CONDITION,
    RESET,
    PROFILER_START,
    PROFILER_STOP,
};

struct FunctionFamily {
    const char* start_of_name;
    Purpose purpose;
};

// Functions are chosen by name, since each release of CUDA adds variants, and the CUPTI may be newer than its headers.
constexpr FunctionFamily FAMILIES[] = {
    {"cuLaunchKernel", Purpose::KERNEL},
    {"cuLaunchCooperativeKernel", Purpose::KERNEL},
    {"cuGraphLaunch", Purpose::GRAPH},
    {"cuMemcpy", Purpose::MEMORY},
    {"cuMemset", Purpose::MEMORY},
    {"cuStreamBegin", Purpose::BEGIN_CAPTURE},  // a capture, or a recapture
    {"cuStreamEndCapture", Purpose::END_CAPTURE},
    {"cuGraphConditionalHandleCreate", Purpose::CONDITION},
    {"cuProfilerStart", Purpose::PROFILER_START},
    {"cuProfilerStop", Purpose::PROFILER_STOP},
    {"cudaLaunchKernel", Purpose::KERNEL},
    {"__cudaLaunchKernel", Purpose::KERNEL},
    {"cudaLaunchCooperativeKernel", Purpose::KERNEL},
    {"cudaGraphLaunch", Purpose::GRAPH},
    {"cudaMemcpy", Purpose::MEMORY},
    {"cudaMemset", Purpose::MEMORY},
    {"cudaStreamBegin", Purpose::BEGIN_CAPTURE},
    {"cudaStreamEndCapture", Purpose::END_CAPTURE},
    {"cudaGraphConditionalHandleCreate", Purpose::CONDITION},
    {"cudaDeviceReset", Purpose::RESET},
    {"cudaProfilerStart", Purpose::PROFILER_START},
    {"cudaProfilerStop", Purpose::PROFILER_STOP},
};

constexpr CUpti_CallbackDomain DOMAINS[] = {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API};
constexpr CUpti_CallbackId ID_LIMIT = 2048;  // CUDA 13 has fewer than half as many functions in either domain

Purpose driver_purposes[ID_LIMIT];
Purpose runtime_purposes[ID_LIMIT];

std::atomic<uint64_t> launched_kernels;
std::atomic<uint64_t> launched_graphs;
std::atomic<int> open_captures;
std::atomic<bool> has_asked_for_work;
std::atomic<bool> has_refused_launch;
std::atomic<bool> has_condition;
std::atomic<bool> is_count_closed;

// A function of the runtime calls one of the driver, and CUPTI tells of both. Only the outer one counts.
thread_local int depth;
thread_local uint32_t last_correlation;
thread_local bool began_during_capture;

Purpose& purpose_of(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return domain == CUPTI_CB_DOMAIN_DRIVER_API ? driver_purposes[id] : runtime_purposes[id];
}

Purpose purpose_by_name(const char* name) {
    for (const FunctionFamily& family : FAMILIES) {
        if (strncmp(name, family.start_of_name, strlen(family.start_of_name)) == 0) return family.purpose;
    }
    return Purpose::NONE;
}

void on_request(uint32_t correlation) {
    if (!has_asked_for_work && !has_asked_for_work.exchange(true)) trace::note("asked_for_work");
    if (correlation == last_correlation) return;
    last_correlation = correlation;
    trace::add_event(trace::EventKind::REQUEST, correlation);
}

void on_entry(Purpose purpose, uint32_t correlation) {
    if (depth++ == 0) began_during_capture = open_captures > 0;
    if (purpose == Purpose::KERNEL || purpose == Purpose::GRAPH || purpose == Purpose::MEMORY) on_request(correlation);
    if (purpose == Purpose::RESET) activities::collect_finished();  // as NVIDIA's own tracing sample does
}

// A launch into a stream that is being captured only adds a node to a graph. Which streams those are is not followed,
// so no launch is counted while any capture is open. The count is thus a number that the trace must at least reach.
void on_launch(std::atomic<uint64_t>& count, int error) {
    if (error) {
        if (!has_refused_launch.exchange(true)) trace::note("refused_launch %d", error);
    } else if (is_count_closed) {
        trace::note("late_launch");
    } else if (!began_during_capture && open_captures == 0) {
        count++;
    }
}

// A capture that has gone wrong is ended with an error, but it is ended. Some errors leave it open, though.
bool has_ended_capture(int error) { return !error || error == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED; }

void on_return(Purpose purpose, int error) {
    if (depth == 0) return;  // this is the function within which CUDA was started, so its entry was not seen
    if (--depth > 0) return;
    if (purpose == Purpose::KERNEL) on_launch(launched_kernels, error);
    if (purpose == Purpose::GRAPH) on_launch(launched_graphs, error);
    if (purpose == Purpose::CONDITION && !error && !has_condition.exchange(true)) trace::note("conditional_graph");
    if (purpose == Purpose::BEGIN_CAPTURE && !error) open_captures++;
    if (purpose == Purpose::END_CAPTURE && has_ended_capture(error) && open_captures > 0) open_captures--;
}

// The runtime's function and the driver's within it are both noted, since CUDA may have been started between the two.
void note_switch(Purpose purpose, uint32_t correlation) {
    const char* action = purpose == Purpose::PROFILER_START ? "start" : "stop";
    trace::note("profiler %s %u %lld", action, correlation, static_cast<long long>(trace::now()));
}

}  // namespace

CUptiResult watch(CUpti_SubscriberHandle subscriber) {
    bool has_found_launches = false;
    for (CUpti_CallbackDomain domain : DOMAINS) {
        for (CUpti_CallbackId id = 1; id < ID_LIMIT; id++) {
            const char* name = nullptr;
            if (cupti.cuptiGetCallbackName(domain, id, &name) != CUPTI_SUCCESS || !name) continue;
            Purpose purpose = purpose_by_name(name);
            if (purpose == Purpose::NONE) continue;

            purpose_of(domain, id) = purpose;
            // CUPTI still names functions that CUDA has removed, so one that cannot be watched is no fault.
            bool is_watched = cupti.cuptiEnableCallback(1, subscriber, domain, id) == CUPTI_SUCCESS;
            has_found_launches |= is_watched && purpose == Purpose::KERNEL;
        }
    }
    return has_found_launches ? CUPTI_SUCCESS : CUPTI_ERROR_NOT_COMPATIBLE;
}

void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& function_call) {
    if (id >= ID_LIMIT) return;
    Purpose purpose = purpose_of(domain, id);
    if (purpose == Purpose::PROFILER_START || purpose == Purpose::PROFILER_STOP) {
        if (function_call.callbackSite == CUPTI_API_ENTER) note_switch(purpose, function_call.correlationId);
    } else if (function_call.callbackSite == CUPTI_API_ENTER) {
        on_entry(purpose, function_call.correlationId);
    } else {
        on_return(purpose, *static_cast<const int*>(function_call.functionReturnValue));  // a CUresult or a cudaError_t
    }
}

Launches close_count() {
    is_count_closed = true;
    return {launched_kernels, launched_graphs};
}

}  // namespace requests
