#!/usr/bin/env bash
# Prints the GPUs allocated at 100% load for each openb list and policy, and the idle points summed
# over the lists. Flags go to packing-bench: --slices 4, --seed 100, --nodes FILE.
# With --held-out first, the lists are those that the formula was not tuned on.
set -euo pipefail

cd "$(dirname "$0")/../.."
data=${MUSTER_DATA:-../shared/data}/gpu/openb
policies=${POLICIES:-spread,most-allocated,best-fit,fgd,fgd-best-fit,binpacking,fair,fragmentation}
lists=(default gpushare100 multigpu50 gpuspec33 cpu250)

if [[ ${1:-} == --held-out ]]; then
    lists=(cpu{0,037,050,072,100,200,235,300} gpushare{20,40,60,80} multigpu{20,30,40} gpuspec{05,10,20,25})
    shift
fi
for list in "${lists[@]}"; do
    if [[ ! -f $data/openb_pod_list_$list.csv ]]; then
        echo "$data/openb_pod_list_$list.csv is missing: set MUSTER_DATA to a folder with the lists in gpu/openb/" >&2
        exit 1
    fi
done
cmake --build build --target packing-bench >&2

echo "list ${policies//,/ }"
for list in "${lists[@]}"; do
    build/packing-bench --nodes "$data/openb_node_list_gpu_node.csv" \
        --pods "$data/openb_pod_list_$list.csv" --policy "$policies" "$@" |
        awk -v list="$list" 'rows { list = list " " $4 } $1 == "POLICY" { rows = 1 } END { print list }'
done | awk '
    { print; fflush(); for (i = 2; i <= NF; i++) idle[i] += 100 - $i }
    END { printf "idle"; for (i = 2; i in idle; i++) printf " %.2f", idle[i]; print "" }'
