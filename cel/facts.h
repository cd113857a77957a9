/* facts.h - a device's attributes or capacities, read in place as CEL's maps. */
#ifndef MUSTER_CEL_FACTS_H
#define MUSTER_CEL_FACTS_H

#include "cel/value.h"

/* Of type VALUE_NONE if there is no such name. Every domain is found, perhaps as an empty map. */
struct value cel_map_find(const struct fact_map *map, const char *key);

/* Whether the device has that name, or some fact in that domain. */
bool cel_map_has(const struct fact_map *map, const char *key);

/* The keys as a list, each once. */
struct value cel_map_keys(struct cel_run *run, const struct fact_map *map);

#endif
