#!/usr/bin/busybox sh
# shellcheck shell=dash
# The first process on the board. All its files are in the initramfs.
/usr/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin HOME=/donky PS1='# '
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
ip link set lo up
# Enough for every domain to have all the mappings that it may, so that none can deny another.
echo 8388608 >/proc/sys/vm/max_map_count
cd /donky || exit

while true; do
  echo "Donky is ready. Type: suites [--rounds N] [SUITE or TEST...]"
  setsid -c sh -i </dev/hvc0 >/dev/hvc0 2>&1
done
