# This script runs in the container, after the image's entrypoint, and starts the command there. enclosure.py reads
# its notes. Its variables start with sweeper_, since any other might be one of the program's.
#
# Its arguments are the folder for its notes (or nothing), the folder to work in, the programs that have to be there,
# -- and the command. SWEEPER_EXPORTS has lines of shell that set variables for the command alone.

if [ -z "$SWEEPER_EXPORTS" ]; then
    echo "its variables were not handed on, as happens where the runtime is started through sudo" >&2
    exit 125
fi

sweeper_notes=/dev/null
if [ "$1" ]; then
    read -r sweeper_node </proc/sys/kernel/hostname
    sweeper_notes=$1/$sweeper_node.$$ # each rank of a launch has its own
fi
cd "$2" || exit 125
shift 2

# A user whom the image does not know has no home, and compilers keep their caches there.
if [ ! -w "${HOME:-/nonexistent}" ]; then export HOME=/tmp; fi

while [ "$1" != -- ]; do
    if ! (eval "$SWEEPER_EXPORTS"; command -v "$1") >/dev/null 2>&1; then
        printf 'missing %s' "$1" >"$sweeper_notes"
        exit 127
    fi
    shift
done
shift

read_clock() { sweeper_now=${EPOCHREALTIME:-$(date +%s.%N 2>/dev/null)}; }

# If the folder is gone, sweeper has given the launch up while the container was starting.
read_clock
echo "began $sweeper_now" >"$sweeper_notes" || exit 125
if [ "$SWEEPER_BEGINS" ]; then printf %s "$SWEEPER_BEGINS"; fi

# A runtime relays stdout and stderr apart, so only one of them keeps the order of the program's lines.
read_clock
sweeper_began=$sweeper_now
(eval "$SWEEPER_EXPORTS"; unset SWEEPER_EXPORTS SWEEPER_BEGINS; exec "$@" 2>&1)
sweeper_code=$?
read_clock
echo "ended $sweeper_began $sweeper_now" >>"$sweeper_notes"
exit $sweeper_code
