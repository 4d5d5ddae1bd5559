/* One function for each command. `args` is what follows the command's name, and ends with NULL. */
#pragma once

#include "base/caller.h"

int command_allow(struct caller *caller, const char *const *args);
int command_check(struct caller *caller, const char *const *args);
int command_doctor(struct caller *caller, const char *const *args);
int command_env(struct caller *caller, const char *const *args);
int command_explain(struct caller *caller, const char *const *args);
int command_home(struct caller *caller, const char *const *args);
int command_log(struct caller *caller, const char *const *args);
int command_proxy(struct caller *caller, const char *const *args);
int command_run(struct caller *caller, const char *const *args);
int command_secret(struct caller *caller, const char *const *args);
int command_why(struct caller *caller, const char *const *args);
