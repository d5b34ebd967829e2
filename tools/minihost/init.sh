#!/busybox sh
# A guest's first process. The kernel's command line sets $name and $address.
set -e
/busybox mkdir -p /bin /outside /changes /guest
/busybox --install -s /bin
for module in /*.ko; do insmod "$module"; done

# The guest sees the files of the machine outside, and changes only a copy.
nine=trans=virtio,version=9p2000.L,msize=262144
mount -t 9p -o "$nine,ro,cache=loose" outside /outside
mount -t tmpfs changes /changes
mkdir /changes/upper /changes/work
mount -t overlay guest /guest \
    -o lowerdir=/outside,upperdir=/changes/upper,workdir=/changes/work
mount -t proc proc /guest/proc
mount -t sysfs sysfs /guest/sys
mount -t devtmpfs dev /guest/dev
mount -t tmpfs run /guest/run
mkdir -p /guest/dev/shm /guest/run/shared /guest/lib/modules
mount -t 9p -o "$nine" shared /guest/run/shared
mount -o bind "/outside$(cat /kernel-directory)/lib/modules" /guest/lib/modules

hostname "$name"
ip link set lo up
ip address add "$address" dev eth0
ip link set eth0 up

# Each line on the second serial port names a script in the shared folder.
exec switch_root /guest /bin/sh -c '
    export PATH=/usr/sbin:/usr/bin LANG=C.UTF-8
    cd /run/shared
    exec 3</dev/ttyS1
    ip -batch neighbours
    : >booted
    while read -r job <&3; do
        (
            sh -e "$job.sh" >"$job.out" 2>&1 3<&-
            echo $? >"$job.status"
        ) &
    done'
