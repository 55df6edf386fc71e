#!/usr/bin/env bash
# Trains under Debian's real Slurm and Open MPI, on two hosts that are namespaces of this machine.
# It needs root, and the packages slurm-wlm, munge, openmpi-bin and iproute2.
set -euo pipefail
[[ ${IS_ISOLATED:-} ]] || IS_ISOLATED=1 exec unshare --net --mount --uts --pid --fork --mount-proc "$0"
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Everything here ends with this script, which is the first process of its namespace.
mount -t tmpfs none /run
printf '127.0.0.1 localhost\n10.0.0.1 head\n10.0.0.2 node1\n10.0.0.3 node2\n' >hosts
mount --bind hosts /etc/hosts
hostname head
ip link set lo up
ip link add switch up type bridge
ip address add 10.0.0.1/24 dev switch
for n in 1 2; do
  ip netns add node$n
  ip link add cable$n up master switch type veth peer name eth0 netns node$n
  ip -n node$n address add 10.0.0.$((n + 1))/24 dev eth0
  ip -n node$n link set eth0 up
  ip -n node$n link set lo up
done
cat >on-host <<'END'
#!/bin/sh
host=$1 && shift
exec nsenter --net=/run/netns/$host unshare --uts sh -c "hostname $host; $*"
END
chmod +x on-host

dtf_run=$root/build/bin/dtf-run
$dtf_run --make-certificates=tls
check() {
  rm -rf log
  timeout 30 "$@" "$dtf_run" "$root/examples/digits.mlir" --replica-setter=round-robin --sync-replicas \
    "--feed=$root/examples/digits/train.npz" --batch-size=32 --stop-at-step=50 --logdir=log --tls=tls
  [[ -f log/model.ckpt-50.index && -d log/worker_2 ]]
  echo "passed: $*"
}

mpirun=(mpirun --allow-run-as-root --oversubscribe --bind-to none -n 4)
check "${mpirun[@]}"
check "${mpirun[@]}" --mca plm_rsh_agent "$work/on-host" --mca routed direct --host node1:2,node2:2

mkdir /run/munge
head -c 1024 /dev/urandom >munge.key
chmod 400 munge.key
munged --force --key-file=munge.key --log-file=munge.log --seed-file=munge.seed 2>/dev/null
export SLURM_CONF=$work/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=head
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool-%n
SlurmdPidFile=$work/%n.pid
SlurmctldLogFile=$work/head.log
SlurmdLogFile=$work/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
NodeName=node[1-2] CPUs=2
PartitionName=all Nodes=ALL Default=YES
END
echo CgroupPlugin=cgroup/v1 >cgroup.conf
slurmctld
for n in 1 2; do ./on-host node$n slurmd; done
check srun --nodes=2 --ntasks=4
