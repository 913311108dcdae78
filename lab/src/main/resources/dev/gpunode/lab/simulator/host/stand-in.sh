#!/bin/sh
# Stands in for the program that it is named after: hands its arguments and input to the simulated host next door,
# and lives until the host answers.
name=${0##*/}
calls=${0%/*}/../calls

gone() {
    echo "$name: the simulated host is not running" >&2
    exit 1
}

{ read -r simulator <"$calls/pid" && kill -0 "$simulator"; } 2>/dev/null || gone

call=$(mktemp -d "$calls/XXXXXXXX") || gone
printf '%s\0' "$PWD" "$name" "$@" >"$call/arguments"
if [ "$name" = dd ]; then
    cat 9>&- >"$call/input"
fi

# Descriptor 3 keeps the FIFO open until the simulator has it. After that, the simulator's death is an end of file.
mkfifo "$call/answer" 9>&- || gone
# shellcheck disable=SC2094
exec 3<>"$call/answer" 4<"$call/answer"
[ -p "$calls/queue" ] || gone
echo "${call##*/}" 1<>"$calls/queue"
read -r _ <&4
exec 3>&-
read -r status message <&4 || gone

if [ "$status" = killed ]; then
    kill -KILL $$
fi
while IFS= read -r line; do
    printf '%s\n' "$line"
done <&4
if [ -n "$message" ]; then
    printf '%s\n' "$message" >&2
fi
exit "$status"
