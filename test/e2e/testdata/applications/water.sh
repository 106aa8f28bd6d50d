#!/bin/sh
# Prepares topol.tpr, for GROMACS to simulate a box of water. An argument gives its edge in nm.
set -e
printf '%s\n' '#include "oplsaa.ff/forcefield.itp"' '#include "oplsaa.ff/spce.itp"' \
	'[ system ]' water '[ molecules ]' >topol.top
printf '%s\n' 'nsteps = 100' 'dt = 0.001' 'nstlog = 100' 'nstcalcenergy = 10' 'coulombtype = reaction-field' \
	'rcoulomb = 0.7' 'rvdw = 0.7' 'gen-vel = yes' 'gen-seed = 1' >grompp.mdp
gmx solvate -cs spc216 -box "${1:-2.5}" -p topol.top -o conf.gro
gmx grompp
