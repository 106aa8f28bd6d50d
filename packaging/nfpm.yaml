# scripts/package sets ARCH, VERSION and ROOT, a directory laid out like the tar.gz.
name: rankrun
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: science
maintainer: The rankrun project
homepage: https://github.com/rankrun/rankrun
license: MIT
description: |
  MPI launcher that explains jobs which hang
  It takes the place of mpirun for Open MPI and the MPICH family, on one host,
  over ssh or under a scheduler. Its mpirun and mpiexec links are in
  /usr/lib/rankrun/bin, which is not on PATH.
contents:
  - {src: "${ROOT}/bin/rankrun", dst: /usr/bin/rankrun, expand: true}
  - {src: "${ROOT}/lib/rankrun", dst: /usr/lib/rankrun, expand: true, type: tree}
  - {src: "${ROOT}/share/doc/rankrun", dst: /usr/share/doc/rankrun, expand: true, type: tree}
  - {src: "${ROOT}/share/man/man1/rankrun.1.gz", dst: /usr/share/man/man1/rankrun.1.gz, expand: true}
  - {src: "${ROOT}/share/bash-completion/completions/rankrun", dst: /usr/share/bash-completion/completions/rankrun, expand: true}
  - {src: "${ROOT}/share/zsh/site-functions/_rankrun", dst: /usr/share/zsh/vendor-completions/_rankrun, expand: true, packager: deb}
  - {src: "${ROOT}/share/zsh/site-functions/_rankrun", dst: /usr/share/zsh/site-functions/_rankrun, expand: true, packager: rpm}
  - {src: "${ROOT}/share/fish/vendor_completions.d/rankrun.fish", dst: /usr/share/fish/vendor_completions.d/rankrun.fish, expand: true}
  - {src: "${ROOT}/share/modulefiles/rankrun", dst: /usr/share/modules/modulefiles/rankrun, expand: true, packager: deb}
  - {src: "${ROOT}/share/modulefiles/rankrun", dst: /usr/share/modulefiles/rankrun, expand: true, packager: rpm}
