#pragma once

#include "command_line.hpp"

// Each command takes the arguments after its name, and gives the program's exit status.
namespace flowrun::cli::commands {

// What the help says of the arguments that several commands take.
inline constexpr const char* flow_help =
    "A name from `flowrun flows`, an executable, or a .py or .cpp file";
inline constexpr const char* run_help =
    "FLOW/NUMBER, FLOW/latest, FLOW/@TAG, or FLOW for its latest";
inline constexpr const char* optional_run_help =
    "FLOW/NUMBER, FLOW/latest, FLOW/@TAG, or FLOW for its latest (default: the newest run)";

int cancel(Arguments arguments);
int check(Arguments arguments);
int completion(Arguments arguments);
int create(Arguments arguments);
int debug(Arguments arguments);
int diff(Arguments arguments);
int doctor(Arguments arguments);
int du(Arguments arguments);
int env(Arguments arguments);
int exec(Arguments arguments);
int export_run(Arguments arguments);
int flows(Arguments arguments);
int gc(Arguments arguments);
int get(Arguments arguments);
int gpus(Arguments arguments);
int graph(Arguments arguments);
int import_run(Arguments arguments);
int logs(Arguments arguments);
int machines(Arguments arguments);
int notebook(Arguments arguments);
int report(Arguments arguments);
int resume(Arguments arguments);
int rm(Arguments arguments);
int run(Arguments arguments);
int runs(Arguments arguments);
int schedule(Arguments arguments);
int show(Arguments arguments);
int sweep(Arguments arguments);
int tag(Arguments arguments);
int tensorboard(Arguments arguments);
int trials(Arguments arguments);
int ui(Arguments arguments);
int verify(Arguments arguments);

}  // namespace flowrun::cli::commands
