version: "2"
linters:
  default: standard
  enable: [errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    errcheck:
      # Closing and removing are checked where a failure would lose data.
      exclude-functions: [(*os.File).Close, (*debug/elf.File).Close, (net.Conn).Close, (net.Listener).Close, syscall.Close, golang.org/x/sys/unix.Close, os.RemoveAll]
formatters:
  enable: [gofmt]
issues:
  max-same-issues: 0
