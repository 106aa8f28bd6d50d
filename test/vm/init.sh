#!/bin/bash
# The guest's first process. It reads lines of "USER SECONDS SCRIPT" from the serial console, runs each
# script, and answers "@result STATUS,STDOUT,STDERR". The script and its output are in base64.
set -e
export PATH=/usr/local/bin:/usr/bin:/bin LC_ALL=C
/bin/busybox --install -s /bin

mkdir -p /proc /sys /dev /tmp /var/tmp /run /root /home/user
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/shm /dev/pts
mount -t tmpfs tmpfs /dev/shm
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
mount -t cgroup2 cgroup2 /sys/fs/cgroup
echo +cpuset +cpu +memory >/sys/fs/cgroup/cgroup.subtree_control

printf '%s\n' root:x:0:0::/root:/bin/bash user:x:1000:1000::/home/user:/bin/bash >/etc/passwd
printf '%s\n' root:x:0: user:x:1000: >/etc/group
chown user /home/user
chmod 755 /
chmod 1777 /tmp /var/tmp
hostname guest
echo 127.0.0.1 localhost guest >/etc/hosts
ip link set lo up

# In raw mode the console takes lines of any length.
stty raw -echo
printf '\n@ready\n'
set +e
while read -r user seconds script; do
	base64 -d <<<"$script" >/run/script
	rm -f /run/stdout /run/stderr
	directory=$(mktemp -d)
	chown "$user" "$directory"
	su "$user" -c "cd $directory; PATH=$PATH exec timeout -s KILL $seconds bash /run/script" \
		</dev/null >/run/stdout 2>/run/stderr
	status=$?
	printf '\n@result %d,%s,%s\n' $status "$(base64 -w 0 /run/stdout)" "$(base64 -w 0 /run/stderr)"
done
