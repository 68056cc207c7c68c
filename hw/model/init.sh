#!/bin/sh
# The model's first process. Its root is the read-only disk, and /mnt has this run's files:
# `folders`, with the 9P tag and the path of each folder to show, and `start`.
set -eu

# The folders go at the paths that they have outside, so the root must be writable.
busybox mount -t tmpfs -o mode=755 root /new
cd /new
busybox mkdir bin
/usr/bin/busybox --install -s /new/bin
export PATH=/usr/bin:/bin:/new/bin
mkdir -p dev etc proc root run sys tmp usr/bin usr/lib usr/share
for folder in usr/bin usr/lib usr/share; do mount --bind "/$folder" "$folder"; done
ln -s usr/lib lib
cp -a /etc/. etc
cp /mnt/* run
chmod 1777 tmp
echo 'root:x:0:0:root:/root:/bin/sh' >etc/passwd
echo '127.0.0.1 localhost' >etc/hosts

mount -t proc proc proc
mount -t sysfs sys sys
mount -t devtmpfs dev dev
mkdir dev/pts dev/shm
mount -t devpts pts dev/pts
ln -s /proc/self/fd dev/fd
ip link set lo up
# Enough for every domain to have all the mappings that it may, so that none can deny another.
echo 8388608 >proc/sys/vm/max_map_count

while read -r tag path; do
  mkdir -p ".$path"
  mount -t 9p -o ro,cache=loose,msize=512000 "$tag" ".$path"
done </mnt/folders

export PATH=/usr/bin:/bin HOME=/root
exec /new/bin/chroot . sh /run/start
