/* IP literals, for the host rules. */
#pragma once

#include "policy/policy.h"

/* Whether `name` is an IP literal. If so, fills *address, with port 0. */
bool address_parse(const char *name, struct sockaddr_storage *address);
/* The one spelling of an IPv4 or IPv6 address. An IPv4-mapped one is written as IPv4. */
void address_format(const struct sockaddr *address, char name[HOST_NAME_SIZE]);
