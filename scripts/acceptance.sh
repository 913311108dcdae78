#!/bin/bash
# Tries gpunode on one node with real GPUs, and writes a report. It runs on the Bash 3.2 of macOS too.
# shellcheck disable=SC2317 # Many functions are called through eventually.
set -uo pipefail

usage() {
    cat <<'END'
Usage: gpunode-acceptance.sh NODE [OPTION...]

Checks one GPU node of the cluster in your current kubectl context, and writes a report. Without --change, it only reads.

  --change                      Take the node through each kind of transition, and then restore it. It must be spare
  --driver VERSION              The driver that gpunode runs if the host has none
  --upgrade-to VERSION          Also upgrade that driver to this version
  --mig PROFILE                 Also create one MIG instance of this profile on each GPU
  --vgpu TYPE                   Also create one vGPU of this type on each GPU
  --vgpu-manager IMAGE:VERSION  The vGPU manager that gpunode runs if the host has none
  --only STAGE,STAGE            Run only these: container, time-slicing, mps, mig, upgrade, split, passthrough, vgpu
  --image IMAGE                 The image of the test pod, which needs a shell (default: docker.io/library/ubuntu:24.04)
  --timeout SECONDS             The time limit of each stage (default: 1800)
  --output FILE                 The report (default: gpunode-acceptance-NODE-TIME.tar.gz)

Exit status: 0 if all is well, 1 if a stage failed, 2 for invalid input, 3 if the node refused a stage.
END
}

stages='container time-slicing mps mig upgrade split passthrough vgpu'
node='' change=false driver='' upgrade_to='' mig='' vgpu='' vgpu_manager='' only='' output=''
image=docker.io/library/ubuntu:24.04 timeout=1800
# One name for the policy and the test pod. A second run at the same time finds it taken.
name=''
status=0 applied=false detail=''

fail() {
    echo "gpunode-acceptance: $*" >&2
    exit 2
}

# require_form OPTION VALUE PATTERN EXAMPLE: the values go into manifests, so each must be plain.
require_form() {
    [[ $2 =~ $3 ]] || fail "$1 is '$2'. Give a value such as $4."
}

parse() {
    local word='^[A-Za-z0-9][A-Za-z0-9._+-]*$' stage="(${stages// /|})"
    while [ $# -gt 0 ]; do
        case $1 in
        -h | --help) usage && exit 0 ;;
        --change) change=true ;;
        --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
        --driver | --upgrade-to | --mig | --vgpu | --vgpu-manager | --only | --image | --timeout | --output)
            [ -n "${2-}" ] || fail "$1 needs a value. See --help."
            case $1 in
            --driver) require_form "$1" "$2" "$word" 580.126.20 && driver=$2 ;;
            --upgrade-to) require_form "$1" "$2" "$word" 595.91.07 && upgrade_to=$2 ;;
            --mig) require_form "$1" "$2" "$word" 1g.10gb && mig=$2 ;;
            --vgpu) require_form "$1" "$2" "$word" L40-8Q && vgpu=$2 ;;
            --vgpu-manager) require_form "$1" "$2" '^[a-z0-9._:/-]+:[A-Za-z0-9._-]+$' registry.example.com/vgpu-manager:580.105.06 && vgpu_manager=$2 ;;
            --only) require_form "$1" "$2" "^$stage(,$stage)*\$" container,passthrough && only=$2 ;;
            --image) require_form "$1" "$2" '^[a-z0-9][A-Za-z0-9._:/@-]*$' "$image" && image=$2 ;;
            --timeout) require_form "$1" "$2" '^[1-9][0-9]{0,5}$' 1800 && timeout=$2 ;;
            --output) output=$2 ;;
            esac
            shift
            ;;
        -*) fail "there is no option $1. See --help." ;;
        *) if [ -z "$node" ]; then node=$1; else fail 'name only one node. See --help.'; fi ;;
        esac
        shift
    done
    [ -n "$node" ] || fail 'name a node. See --help.'
    require_form NODE "$node" '^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$' gpu-1
    [ -z "$upgrade_to" ] || [ -n "$driver" ] || fail '--upgrade-to needs --driver, the version to upgrade from.'
    name=acceptance-$(echo "$node" | cksum | cut -d' ' -f1)
    output=${output:-gpunode-acceptance-$node-$(date -u +%Y%m%d-%H%M%S).tar.gz}
    [ ! -e "$output" ] || fail "$output already exists. Choose another --output."
    [ -w "$(dirname "$output")" ] || fail "$output cannot be created. Choose another --output."
}

# field KIND NAME JSONPATH
field() {
    kubectl get "$1" "$2" -o "jsonpath=$3"
}

# logged COMMAND...: runs it, with its output in the log of the current stage.
logged() {
    echo "\$ $*" >>"$log"
    "$@" >>"$log" 2>&1
}

# record STAGE RESULT DETAIL
record() {
    printf '%-13s %-8s %s\n' "$1" "$2" "$3"
    echo "| $1 | $2 | $((SECONDS - began)) | $(echo "$3" | tr '|\n' '  ')|" >>"$work/report.md"
    case $2 in
    FAILED) status=1 ;;
    BLOCKED) [ $status = 1 ] || status=3 ;;
    esac
}

begin() {
    log=$work/$1.log began=$SECONDS detail=''
}

bindings() {
    field gpunode "$node" '{range .status.report.gpus[*]}{.address}={.driver} {end}'
}

connect() {
    local said
    command -v kubectl >/dev/null || fail 'kubectl is not on the PATH. Install it.'
    said=$(kubectl gpunode --version 2>&1) || fail "'kubectl gpunode' does not run (${said%%$'\n'*}). Install the plugin."
    said=$(field node "$node" '{.metadata.labels.kubernetes\.io/hostname}' 2>&1) ||
        fail "node $node cannot be read (${said##*$'\n'}). Check the name and your kubectl context."
    hostname=${said##*$'\n'}
    original=$(bindings 2>/dev/null)
    [ -n "$original" ] ||
        fail "gpunode has reported no GPU on node $node. Install gpunode, and wait until 'kubectl get gpunodes' lists the node."
    gpus=$(($(echo "$original" | wc -w)))
}

require_spare_node() {
    local policy pods
    policy=$(field gpunode "$node" '{.spec.policy}') || exit 1
    [ -z "$policy" ] || fail "policy $policy governs node $node. Choose a node that no policy selects, or delete that policy."
    # shellcheck disable=SC2016 # A Go template.
    pods=$(kubectl get pods --all-namespaces --field-selector "spec.nodeName=$node,status.phase!=Succeeded,status.phase!=Failed" \
        -o go-template='{{range .items}}{{.metadata.namespace}}/{{.metadata.name}}{{if .spec.resourceClaims}} nvidia.com/claim{{end}}
            {{- range .spec.containers}}{{range $key, $_ := .resources.limits}} {{$key}}{{end}}{{end}}{{"\n"}}{{end}}') || exit 1
    pods=$(echo "$pods" | awk '/ nvidia\.com\// {printf "%s%s", comma, $1; comma = ", "}')
    [ -z "$pods" ] || fail "node $node is not spare, because these pods may use its GPUs: $pods. Move them, or choose another node."
}

# policy STAGE: prints the stage's policy, which waits for a pod that arrives, and never evicts it.
policy() {
    local version=$driver
    case $1 in upgrade | split) version=${upgrade_to:-$driver} ;; passthrough | vgpu) version='' ;; esac
    cat <<END
apiVersion: gpunode.dev/v1alpha1
kind: GpuNodePolicy
metadata: {name: $name}
spec:
  nodeSelector: {matchLabels: {kubernetes.io/hostname: "$hostname"}}
  onLeave: Restore
  rollout: {pods: Wait}
  passthrough: {hostDriver: TakeOver}
END
    [ -z "$version" ] || echo "  driver: {version: \"$version\"}"
    case $1 in
    passthrough) echo '  workload: Passthrough' ;;
    vgpu) printf '  workload: Vgpu\n  vgpu: {"%s": 1}\n' "$vgpu" ;;
    *) echo '  workload: Container' ;;
    esac
    case $1 in
    time-slicing) echo '  sharing: {strategy: TimeSlicing, replicas: 2}' ;;
    mps) echo '  sharing: {strategy: Mps, replicas: 2}' ;;
    mig) echo "  mig: {\"$mig\": 1}" ;;
    split) echo '  gpus: [{match: {indexes: [0]}, workload: Passthrough}]' ;;
    vgpu) [ -z "$vgpu_manager" ] || echo "  vgpuManager: {image: \"${vgpu_manager%:*}\", version: \"${vgpu_manager##*:}\"}" ;;
    esac
}

# Prints why a stage does not apply, and fails if it does.
reason_to_skip() {
    if [ -n "$only" ] && [[ ,$only, != *,$1,* ]]; then echo 'It is not in --only' && return; fi
    case $1 in
    mig) [ -z "$mig" ] && echo 'It needs --mig' ;;
    upgrade) [ -z "$upgrade_to" ] && echo 'It needs --upgrade-to' ;;
    vgpu) [ -z "$vgpu" ] && echo 'It needs --vgpu' ;;
    split) [ "$gpus" -lt 2 ] && echo 'It needs two GPUs' ;;
    *) false ;;
    esac
}

# eventually COMMAND...: repeats it until it succeeds, returns 2, or the stage's time is up.
eventually() {
    while :; do
        "$@"
        case $? in 0) return 0 ;; 2) return 1 ;; esac
        if [ $((SECONDS - began)) -ge "$timeout" ]; then
            detail="After $timeout s: $detail"
            return 1
        fi
        sleep 1
    done
}

policy_is_ready() {
    local generation observed ready stalled said
    said=$(field gpunodepolicy "$name" "{.metadata.generation}|{.status.observedGeneration}|$(
        printf '{.status.conditions[?(@.type=="%s")].%s}|' Ready status Stalled status Ready message)" 2>>"$log") ||
        { detail='The policy cannot be read' && return 1; }
    IFS='|' read -r generation observed ready stalled detail <<<"${said%|}"
    [ "$generation" = "$observed" ] || return 1
    [ "$stalled" != True ] || return 2
    [ "$ready" = True ]
}

# advertises RESOURCE COUNT
advertises() {
    local found
    found=$(field node "$node" "{.status.allocatable.${1//./\\.}}" 2>>"$log")
    detail="The node advertises ${found:-0} of $2 $1"
    [ "$found" = "$2" ]
}

has_on_vfio() {
    local found
    found=$(bindings 2>>"$log" | tr ' ' '\n' | grep -c '=.*vfio')
    detail="$found of $gpus GPUs are on VFIO"
    [ "$found" = "$1" ]
}

has_vgpus() {
    local found
    found=$(field gpunode "$node" '{range .status.report.gpus[*]}{.vgpu.present}{"\n"}{end}' 2>>"$log" | grep -cF "$vgpu\":1")
    detail="$found of $gpus GPUs have a vGPU of type $vgpu"
    [ "$found" = "$gpus" ]
}

runs_driver() {
    local found
    found=$(field node "$node" '{.metadata.labels.nvidia\.com/cuda\.driver-version\.full}' 2>>"$log")
    detail="The node reports the driver ${found:-of no version}"
    [[ $found = "$1"* ]]
}

pod_is_ready() {
    local found
    found=$(kubectl get pod "$name" -n default -o 'jsonpath={.status.phase}/{.status.conditions[?(@.type=="Ready")].status}' 2>>"$log")
    detail="The test pod did not see a GPU"
    case $found in */True) return 0 ;; Failed/*) return 2 ;; *) return 1 ;; esac
}

# serves RESOURCE COUNT: the node advertises that many, and a pod that asks for one can run nvidia-smi.
serves() {
    local class='' advertised result
    eventually advertises "$1" "$2" || return
    advertised=$detail
    [ "$(field gpunode "$node" '{.status.report.applied.stack.runtimeClass}')" != true ] || class='runtimeClassName: nvidia'
    detail='The test pod could not be created'
    logged kubectl create -f - <<END || return
apiVersion: v1
kind: Pod
metadata: {name: $name, namespace: default}
spec:
  $class
  nodeSelector: {kubernetes.io/hostname: "$hostname"}
  tolerations: [{operator: Exists}]
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  automountServiceAccountToken: false
  containers:
    - name: test
      image: "$image"
      command: [sh, -c, "nvidia-smi && touch /tmp/seen && sleep $timeout"]
      terminationMessagePolicy: FallbackToLogsOnError
      readinessProbe: {exec: {command: [test, -e, /tmp/seen]}, periodSeconds: 1}
      resources: {limits: {"$1": 1}}
END
    eventually pod_is_ready
    result=$?
    logged kubectl describe pod "$name" -n default
    logged kubectl logs "$name" -n default --request-timeout=10s
    logged kubectl delete pod "$name" -n default --timeout="${timeout}s"
    [ $result = 0 ] && detail="$advertised, and a pod got one"
}

verify() {
    case $1 in
    container) serves nvidia.com/gpu "$gpus" ;;
    time-slicing | mps) serves nvidia.com/gpu $((gpus * 2)) ;;
    mig) serves "nvidia.com/mig-${mig//+/.}" "$gpus" ;;
    upgrade) eventually runs_driver "${upgrade_to%%-*}" && serves nvidia.com/gpu "$gpus" ;;
    split) eventually has_on_vfio 1 && serves nvidia.com/gpu $((gpus - 1)) ;;
    passthrough) eventually has_on_vfio "$gpus" ;;
    vgpu) eventually has_vgpus ;;
    esac
}

# Previews a stage, and with --change runs it. The manifest is in the report, so it can be applied by hand.
run_stage() {
    local file=$work/$1.yaml verb=apply
    begin "$1"
    if detail=$(reason_to_skip "$1"); then record "$1" SKIPPED "$detail" && return; fi
    policy "$1" >"$file"
    logged kubectl gpunode plan -f "$file"
    case $? in
    0) $change || { record "$1" PLANNED 'The preview found no obstacle' && return; } ;;
    3) record "$1" BLOCKED "The preview in $1.log says why" && return ;;
    *) record "$1" FAILED "The preview failed: $(tail -n 1 "$log")" && return ;;
    esac
    # Creating fails if the policy exists, so this run never edits or deletes another's.
    $applied || verb='create --save-config'
    # shellcheck disable=SC2086
    logged kubectl $verb -f "$file" || { record "$1" FAILED "$(tail -n 1 "$log")" && return; }
    applied=true
    if eventually policy_is_ready && verify "$1"; then record "$1" PASSED "$detail"; else record "$1" FAILED "$detail"; fi
    logged kubectl gpunode status "$node"
    [ $status != 1 ] || logged kubectl gpunode why "$node"
}

is_restored() {
    local now taints
    now=$(bindings 2>>"$log") && taints=$(field node "$node" '{.spec.taints[*].key}' 2>>"$log") || return 1
    detail="The GPUs' drivers were '$original' and are '$now'. The taints are '$taints'"
    [ "$now" = "$original" ] && [[ $taints != *gpunode.dev/transition* ]]
}

restore() {
    begin restore
    logged kubectl delete pod "$name" -n default --ignore-not-found --timeout="${timeout}s"
    detail="Policy $name still waits for the node. Run: kubectl gpunode why $node"
    if logged kubectl delete gpunodepolicy "$name" --timeout="${timeout}s" && eventually is_restored; then
        record restore PASSED 'Each GPU is on its first driver again'
    else
        record restore FAILED "$detail"
        logged kubectl gpunode report "$node" --file "$work/bundle-after-restore.zip"
    fi
}

describe_node() {
    begin inventory
    cat >"$work/report.md" <<END
# gpunode acceptance report

- Time: $(date -u +%Y-%m-%dT%H:%M:%SZ)
- Plugin: $(kubectl gpunode --version)
- Node: $node, $(field node "$node" "$(printf '{.status.nodeInfo.%s}, ' architecture osImage kernelVersion containerRuntimeVersion){.status.nodeInfo.kubeletVersion}")
- GPUs: $(field gpunode "$node" '{.status.report.summary}')

| Stage | Result | Seconds | Detail |
|---|---|---|---|
END
    logged kubectl version
    logged kubectl gpunode status "$node"
    if logged kubectl gpunode profiles "$node"; then
        record inventory PASSED "$(field gpunode "$node" '{.status.report.summary}')"
    else
        record inventory FAILED "$(tail -n 1 "$log")"
    fi
}

# The bundle is taken before the restore, which would remove the evidence of a failure.
finish() {
    trap - INT TERM
    begin bundle
    logged kubectl gpunode history "$node"
    logged kubectl gpunode report "$node" --file "$work/bundle.zip" || record bundle FAILED "$(tail -n 1 "$log")"
    if $applied; then restore; fi
    tar -czf - -C "${work%/*}" "${work##*/}" >"$output" || fail "$output cannot be written. The report is in $work."
    rm -rf "${work%/*}"
    echo "The report is in $output. It has the names of nodes, pods and images, so read it before you publish it."
    exit $status
}

interrupted() {
    record "$(basename "$log" .log)" FAILED 'It was interrupted'
    ! $applied || echo "Restoring the node. If you interrupt that too, finish it with: kubectl delete gpunodepolicy $name"
    finish
}

parse "$@"
connect
if $change; then require_spare_node; fi
work=$(mktemp -d)/gpunode-acceptance && mkdir "$work" || exit 1
describe_node
trap interrupted INT TERM
for stage in $stages; do
    [ $status = 1 ] || run_stage "$stage"
done
finish
