#pragma once

/* The body of the sandbox's first process, in new user and pid namespaces. `context` is the struct sandbox. */
int init_main(void *context);
