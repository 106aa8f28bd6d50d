version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, gocritic, lll, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    errcheck:
      # Closing and removing are checked where a failure would lose data.
      exclude-functions:
        - (*os.File).Close
        - (*debug/elf.File).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - syscall.Close
        - golang.org/x/sys/unix.Close
        - os.RemoveAll
    lll:
      line-length: 120
      tab-width: 4
    # The pure cores may import the packages below for their types. These names in them reach the outside world.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTicker|NewTimer)$
          msg: a pure core is told the time
        - pattern: ^fmt\.(Print|Scan)
          msg: a pure core returns its text
        - pattern: ^filepath\.(Abs|EvalSymlinks|Glob|Walk|WalkDir)$
          msg: a pure core reads no directory
        - pattern: ^(syscall|unix|alloc|observe)\.\w+$
          msg: a pure core takes only types and pure functions from this package; they are listed in .golangci.yml
        - pattern: ^alloc\.(LocalHost\.|Scheduler\.Starter$)
          msg: a pure core asks neither DNS nor the file system
    depguard:
      rules:
        pure-cores:
          files:
            - "**/internal/base/**"
            - "**/internal/model/**"
            - "**/internal/logic/**"
            - "**/internal/wireup/**"
            - "**/internal/link/msg/**"
            - "**/internal/launch/agent/agentstate/**"
            - "**/internal/launch/fleet/ending/**"
            - "**/internal/launch/fleet/fleetstate/**"
            - "**/internal/launch/fleet/step/**"
            - "**/internal/launch/job/jobstate/**"
            - "!$test"
          list-mode: strict
          allow:
            - bytes$
            - cmp$
            - crypto/sha256$
            - encoding
            - errors$
            - fmt$
            - io$
            - io/fs$
            - regexp$
            - iter$
            - maps$
            - math$
            - math/bits$
            - net/netip$
            - path
            - reflect$
            - slices$
            - sort$
            - strconv$
            - strings$
            - syscall$
            - time$
            - unicode
            - github.com/fxamacker/cbor/v2
            - golang.org/x/sys/unix
            - github.com/rankrun/rankrun/internal/base
            - github.com/rankrun/rankrun/internal/model
            - github.com/rankrun/rankrun/internal/logic
            - github.com/rankrun/rankrun/internal/wireup
            - github.com/rankrun/rankrun/internal/link/msg
            - github.com/rankrun/rankrun/internal/launch/agent/agentstate
            - github.com/rankrun/rankrun/internal/launch/fleet/ending
            - github.com/rankrun/rankrun/internal/launch/fleet/fleetstate
            - github.com/rankrun/rankrun/internal/launch/fleet/step
            - github.com/rankrun/rankrun/internal/cluster/alloc
            - github.com/rankrun/rankrun/internal/inspect/observe
        # The layers, from the top. Each may import only those that follow it.
        launch:
          files: ["**/internal/launch/**", "!$test"]
          deny:
            - &ui {pkg: github.com/rankrun/rankrun/internal/ui, desc: imports point down}
        report:
          files: ["**/internal/report/**", "!$test"]
          deny:
            - &launch {pkg: github.com/rankrun/rankrun/internal/launch, desc: imports point down}
            - *ui
        inspect:
          files: ["**/internal/inspect/**", "!$test"]
          deny:
            - &report {pkg: github.com/rankrun/rankrun/internal/report, desc: imports point down}
            - *ui
            - *launch
        cluster:
          files: ["**/internal/cluster/**", "!$test"]
          deny:
            - &inspect {pkg: github.com/rankrun/rankrun/internal/inspect, desc: imports point down}
            - *ui
            - *launch
            - *report
        wireup:
          files: ["**/internal/wireup/**", "!$test"]
          deny:
            - &cluster {pkg: github.com/rankrun/rankrun/internal/cluster, desc: imports point down}
            - *ui
            - *launch
            - *report
            - *inspect
        link:
          files: ["**/internal/link/**", "!$test"]
          deny:
            - &wireup {pkg: github.com/rankrun/rankrun/internal/wireup, desc: imports point down}
            - *ui
            - *launch
            - *report
            - *inspect
            - *cluster
        logic:
          files: ["**/internal/logic/**", "!$test"]
          deny:
            - &link {pkg: github.com/rankrun/rankrun/internal/link, desc: imports point down}
            - *ui
            - *launch
            - *report
            - *inspect
            - *cluster
            - *wireup
        system:
          files: ["**/internal/system/**", "!$test"]
          deny:
            - &logic {pkg: github.com/rankrun/rankrun/internal/logic, desc: imports point down}
            - *ui
            - *launch
            - *report
            - *inspect
            - *cluster
            - *wireup
            - *link
        model:
          files: ["**/internal/model/**", "!$test"]
          deny:
            - &system {pkg: github.com/rankrun/rankrun/internal/system, desc: imports point down}
            - *ui
            - *launch
            - *report
            - *inspect
            - *cluster
            - *wireup
            - *link
            - *logic
        base:
          files: ["**/internal/base/**", "!$test"]
          deny:
            - &model {pkg: github.com/rankrun/rankrun/internal/model, desc: imports point down}
            - *ui
            - *launch
            - *report
            - *inspect
            - *cluster
            - *wireup
            - *link
            - *logic
            - *system
        go-package:
          files: ["**/mpi/**", "!$test"]
          deny:
            - {pkg: github.com/rankrun/rankrun/internal, desc: the Go package shares no code with the launcher}
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: ^internal/(base|model|logic|wireup|link/msg|launch/.*/(agentstate|ending|fleetstate|step|jobstate))/
      - linters: [forbidigo]
        path: _test\.go$
      - linters: [forbidigo]
        text: "`(syscall\\.(SIG[A-Z0-9]+|Signal|WaitStatus)|unix\\.SignalName|observe\\.(Contain|Diagnose))`"
      - linters: [forbidigo]
        text: "`alloc\\.(Allocation|Scheduler|TaskCPUs)`"
      - linters: [forbidigo]
        text: "use of `\\w+` " # a field, and not a function of the package
formatters:
  enable: [gofmt]
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
