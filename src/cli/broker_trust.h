/* The CA that the sandbox trusts, and the caller's own trust store, kept together in a folder of the state. */
#pragma once

#include "cli/credentials.h"

/* The folder that broker_link_trust chose for this process. */
const char *broker_trust_folder(void);
