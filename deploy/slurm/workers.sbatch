#!/bin/bash
# Adds workers to the fleet of a fleet.sbatch job, whose $OPTFLEET_RUN is FOLDER.
#
#   sbatch --array=1-16 --cpus-per-task=8 workers.sbatch FOLDER
#
# Each task ends with the trainer, or once no broker has answered for $OPTFLEET_WAIT (10m).
#SBATCH --job-name=optfleet-workers
#SBATCH --nodes=1
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

if (($# != 1)); then
    echo "workers.sbatch: name the fleet's folder, as in: sbatch workers.sbatch optfleet-1234" >&2
    exit 2
fi
run=$(realpath -m -- "$1")
export OPTFLEET_BROKER=file://$run/fleet.json
unset OPTFLEET_KEYS
read -ra flags <<<"${OPTFLEET_WORKER_FLAGS:-}"

# Slurm signals the worker too, which drains. A second SIGTERM would cut that short.
interrupted=false
trap 'interrupted=true' TERM

optfleet worker "${flags[@]}" &
worker=$!
probe='' next_probe=0 status=0
while kill -0 $worker 2>/dev/null && [[ ! -e $run/done ]] && ! $interrupted; do
    if [[ -z $probe ]] && ((SECONDS >= next_probe)); then
        optfleet status --patience "${OPTFLEET_WAIT:-10m}" >/dev/null &
        probe=$!
    elif [[ -n $probe ]] && ! kill -0 $probe 2>/dev/null; then
        wait $probe || status=1
        probe='' next_probe=$((SECONDS + 60))
        ((status == 0)) || break
    fi
    sleep 1
done

[[ -z $probe ]] || kill $probe 2>/dev/null
$interrupted || kill $worker 2>/dev/null
wait $worker
ended=$?
wait
# A worker that is stopped as it starts ends by the signal.
[[ -e $run/done ]] || ((ended == 0)) || status=$ended
exit "$status"
