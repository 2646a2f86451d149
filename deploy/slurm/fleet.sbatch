#!/bin/bash
# Runs a broker, a logger, workers on each node of the job, and your trainer.
#
#   sbatch [SLURM OPTIONS] fleet.sbatch COMMAND [ARGUMENT...]
#
# COMMAND gets $OPTFLEET_BROKER, and $OPTFLEET_RUN for its checkpoints. See docs/deploy.md.
#SBATCH --job-name=optfleet
#SBATCH --ntasks-per-node=1
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

die() {
    echo "fleet.sbatch: $2" >&2
    exit "$1"
}

is_running() {
    kill -0 "$1" 2>/dev/null
}

# Sends SIGTERM, and waits for the end. A trapped signal would cut a single wait short.
stop() {
    kill "$1" 2>/dev/null
    while is_running "$1"; do
        wait "$1"
    done
}

declare -A pid began failures
start() {
    local -n flags=$1_flags
    optfleet "$1" "${flags[@]}" 9>&- &
    pid[$1]=$! began[$1]=$SECONDS
}

# Starts a part again if it has ended, even by SIGTERM: Slurm ends a job by sending that to all of
# its processes at once, and the trainer needs a fleet to save its last steps. Gives up after
# misuse, or five quick failures.
revive() {
    is_running "${pid[$1]}" && return
    wait "${pid[$1]}"
    local status=$? earlier=$((SECONDS - began[$1] > 60 ? 0 : ${failures[$1]:-0}))
    failures[$1]=$((status == 0 ? 0 : earlier + 1))
    if ((status == 2 || failures[$1] == 5)); then
        echo "fleet.sbatch: 'optfleet $1' cannot run, so the job ends; the cause is above" >&2
        return 1
    fi
    start "$1"
}

[[ -n ${SLURM_JOB_ID:-} ]] || die 2 "submit this with sbatch"
(($# > 0)) || die 2 "name the trainer, as in: sbatch fleet.sbatch python train.py"
command -v optfleet >/dev/null || die 1 "optfleet is not on the PATH of $HOSTNAME"
command -v "$1" >/dev/null || die 2 "there is no command '$1' on $HOSTNAME"
read -ra broker_flags <<<"${OPTFLEET_BROKER_FLAGS:-}"
read -ra logger_flags <<<"${OPTFLEET_LOGGER_FLAGS:-}"
read -ra worker_flags <<<"${OPTFLEET_WORKER_FLAGS:-}"

# A requeued job keeps its id, and so finds the same folder.
OPTFLEET_RUN=$(realpath -m -- "${OPTFLEET_RUN:-optfleet-$SLURM_JOB_ID}")
export OPTFLEET_RUN OPTFLEET_BROKER=file://$OPTFLEET_RUN/fleet.json
unset OPTFLEET_KEYS
(umask 077 && mkdir -p "$OPTFLEET_RUN") || die 1 "set OPTFLEET_RUN to a shared folder of yours"
exec 9>"$OPTFLEET_RUN/lock"
# Any other failure means a file system without locks.
flock --nonblock --conflict-exit-code 100 9
(($? != 100)) || die 1 "another job uses $OPTFLEET_RUN; give each its own OPTFLEET_RUN"
rm -f "$OPTFLEET_RUN/done" "$OPTFLEET_RUN/fleet.json"

interrupted=false
trap 'interrupted=true' TERM
broker_flags=(--bind tcp://0.0.0.0:0 --endpoint-file "$OPTFLEET_RUN/fleet.json" --logging
    "${broker_flags[@]}")
logger_flags=(--db "$OPTFLEET_RUN/log.db" "${logger_flags[@]}")
start broker
start logger
start worker
others=$((SLURM_JOB_NUM_NODES - 1)) step=''
if ((others > 0)); then
    srun --overlap --whole --nodes=$others --ntasks=$others --exclude="$SLURMD_NODENAME" \
        --kill-on-bad-exit=0 --wait=0 optfleet worker "${worker_flags[@]}" 9>&- &
    step=$!
fi
"$@" 9>&- &
trainer=$!

sound=true
while $sound && is_running $trainer; do
    revive broker && revive logger && revive worker || sound=false
    sleep 0.5
done
stop $trainer
wait $trainer
status=$?
$sound || status=1

# Array workers leave on seeing this. After SIGTERM they stay, since the job may be requeued.
$interrupted || touch "$OPTFLEET_RUN/done"
[[ -z $step ]] || stop $step
stop "${pid[worker]}"
stop "${pid[logger]}"
stop "${pid[broker]}"
exit $status
