package vm

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// This file packs the guest's initramfs.

//go:embed init.sh
var initScript []byte

// packImage writes two archives, which the kernel unpacks one after the other: the part of
// Debian's packages that a job needs, and then the test's own files.
const packImage = `set -o pipefail
pack() { cpio --quiet -o -H newc -R 0:0; }
cd "$PACKAGES"
{
	printf '%s\n' bin etc lib usr usr/lib usr/share bin/bash bin/busybox lib/ld-linux-aarch64.so.1
	find {,usr/}lib/aarch64-linux-gnu {etc,usr/share}/openmpi \
		\( -name '*.a' -o -name 'lib*san.so*' -o -name '*perl*' -o -name gconv -o -name include \) -prune -o -print
} | pack
cd "$OWN"
find . -mindepth 1 | pack`

// makeImage writes the guest's initramfs into scratch, and returns its path.
func makeImage(programs, scratch string) (string, error) {
	own, image := filepath.Join(scratch, "own"), filepath.Join(scratch, "initramfs")
	if err := os.CopyFS(filepath.Join(own, "usr/local/bin"), os.DirFS(programs)); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(own, "init"), initScript, 0o755); err != nil {
		return "", err
	}
	cmd := exec.Command("bash", "-ec", `chmod -R a+rX "$OWN"; exec >"$IMAGE"; `+packImage)
	cmd.Env = append(os.Environ(), "PACKAGES="+Packages(), "OWN="+own, "IMAGE="+image)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot make the guest's image: %w\n%s", err, output)
	}
	return image, nil
}
