// The player asks for work through these functions, each of which makes the calls that a real program would make.
#pragma once

#include <string>

#include "../tool.h"

namespace standin {

// This says through which functions a program asks for work. The last three are ways to launch a kernel.
enum class Api { runtime, driver, ex, ptsz, chevrons };

// Return false if this process cannot use the GPU, having been forked from one that did.
bool initialize();

// Return whether this very process has initialized the driver.
bool is_initialized();

void launch_kernel(const Work& kernel, Api api);
void copy_memory(const Work& copy, Api api);
void set_memory(const Work& memset, Api api);

void begin_capture(uint32_t stream, Api api);
void join_capture(uint32_t capturing_stream, uint32_t joining_stream);
void end_capture(uint32_t stream, const std::string& graph, Api api);
void create_condition();
void launch_graph(const std::string& graph, uint32_t stream, Api api);

// Keep this thread's work from starting, as an event that its streams wait for would, and then let it all go at once.
void hold_work();
void release_work();

void synchronize();
void reset_device();
void start_profiler(Api api);
void stop_profiler(Api api);

// Have the attached tool meet a fatal error.
void break_tool();

}  // namespace standin
