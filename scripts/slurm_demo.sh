#!/usr/bin/env bash
# Start a one-node SLURM on loopback, run a study through it, and compare with a local run.
#   apt-get install slurmctld slurmd slurm-client munge
#   sudo scripts/slurm_demo.sh [STUDY]      from the root of a checkout, after `make install`
set -euo pipefail

study=${1:-demo}
root=$PWD
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work"' EXIT
chmod 755 "$work"
export PATH="$root/.venv/bin:$PATH" SLURM_CONF="$work/slurm.conf"

node=$(hostname -s)
mkdir "$work/state" "$work/spool" "$work/checkout"
cat >"$SLURM_CONF" <<CONF
ClusterName=loopback
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
MinJobAge=3600
NodeName=$node NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=$(free -m | awk '/Mem/ {print $2 - 500}')
PartitionName=main Nodes=$node Default=YES State=UP
CONF
echo "CgroupPlugin=cgroup/v1" >"$work/cgroup.conf"

mungekey --create --keyfile "$work/munge.key"
munged --foreground --force --key-file "$work/munge.key" --socket "$work/munge.socket" \
	--pid-file "$work/munge.pid" --seed-file "$work/munge.seed" 2>"$work/munged.log" &
sleep 1
slurmctld -D 2>"$work/slurmctld.log" &
slurmd -D 2>"$work/slurmd.log" &
for _ in $(seq 30); do
	[[ $(sinfo --noheader --format %T 2>/dev/null) == idle ]] && break
	sleep 1
done
[[ $(sinfo --noheader --format %T) == idle ]] || { tail "$work"/*.log; exit 1; }

# Snakemake drops SLURM_* variables from its jobs, and srun needs this one.
mkdir "$work/bin"
printf '#!/bin/sh\nSLURM_CONF=%s exec %s "$@"\n' "$SLURM_CONF" "$(command -v srun)" >"$work/bin/srun"
chmod +x "$work/bin/srun"
PATH="$work/bin:$PATH"

cp -r Snakefile config profiles workflow report "$work/checkout"
cd "$work/checkout"
# This cluster keeps no accounts.
snakemake "$study" --profile workflow/profiles/slurm --retries 0 \
	--slurm-no-account --slurm-status-command squeue --slurm-init-seconds-before-status-checks 5 ||
	{ find .snakemake/slurm_logs -name '*.log' -exec tail -n 20 {} +; tail "$work"/*.log; exit 1; }
squeue --states all --format "%i %T %M %m %l"
[[ $(squeue --noheader --states COMPLETED | wc -l) -gt 0 ]]

(cd "$root" && snakemake --cores all "results/$study/curves.csv")
without_seconds() { cut -d, -f5 --complement "$1/results/$study/curves.csv"; }
diff <(without_seconds .) <(without_seconds "$root")
echo "SLURM gave the same losses as the local run."
