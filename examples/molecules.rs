//! A crystal of Lennard-Jones atoms melts in a periodic box. Lengths, energies and masses are in the atoms' own units.
//!
//! The settings are those of `in.lj`, the benchmark that comes with LAMMPS.

use std::f64::consts::PI;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use indicatif::ProgressIterator;
use kernelsmith::map;
use kernelsmith::prelude::*;
use kernelsmith_kernels::neighbours::{self, CellList, Search, Slot};
use kernelsmith_kernels::random::{self, Key};
use kernelsmith_kernels::reduce::{Over, mean};
use kernelsmith_kernels::small::Vector;
use kernelsmith_workloads::options::Common;
use kernelsmith_workloads::workload::print_device;

type Vec3 = Vector<f64, 3>;

const DENSITY: f64 = 0.8442;
const TEMPERATURE: f64 = 1.44;
const CUTOFF: f64 = 2.5;
const TIME_STEP: f64 = 0.005;
/// The steps between two updates of the progress bar.
const ROUND: usize = 10;
/// What LAMMPS prints as the crystal's potential energy for each atom.
const CRYSTAL_ENERGY: f64 = -6.773_368_1;

#[gather]
fn force(mut search: Search<f64, 3>, table: View<Slot<f64, 3>, 1>) -> Vec3 {
    let mut force = Vec3::ZERO;
    while let Some(mut group) = search.next_group(table) {
        while let Some(other) = group.next(table) {
            let inverse = 1.0 / other.squared_distance;
            let sixth = inverse * inverse * inverse;
            force -= other.offset * (24.0 * inverse * sixth * (2.0 * sixth - 1.0));
        }
    }
    force
}

#[helper]
fn pair_energy(squared_distance: f64) -> f64 {
    let sixth = 1.0 / (squared_distance * squared_distance * squared_distance);
    4.0 * sixth * (sixth - 1.0)
}

/// An atom has half of the energy of each of its pairs, which is measured from `zero`.
#[gather]
fn potential(mut search: Search<f64, 3>, table: View<Slot<f64, 3>, 1>, zero: f64) -> f64 {
    let mut energy = 0.0;
    while let Some(mut group) = search.next_group(table) {
        while let Some(other) = group.next(table) {
            energy += 0.5 * (pair_energy(other.squared_distance) - zero);
        }
    }
    energy
}

#[elementwise]
fn advance(value: Vec3, rate: Vec3, time: f64) -> Vec3 {
    value + rate * time
}

/// Each cube of a face-centred lattice has four atoms.
#[elementwise]
fn lattice_site(atom: usize, cubes: usize, spacing: f64) -> Vec3 {
    let (cube, within) = (atom / 4, [[0.0, 0.0, 0.0], [0.0, 0.5, 0.5], [0.5, 0.0, 0.5], [0.5, 0.5, 0.0]][atom % 4]);
    let corner = [cube / cubes / cubes, cube / cubes % cubes, cube % cubes].map(|whole| whole as f64);
    (Vector(corner) + Vector(within)) * spacing
}

#[elementwise]
fn thermal_velocity(atom: usize, key: Key) -> Vec3 {
    Vector(std::array::from_fn(|axis| random::normal::<f64>(key, 3 * atom + axis))) * TEMPERATURE.sqrt()
}

struct Atoms {
    positions: Array<Vec3>,
    velocities: Array<Vec3>,
    side: f64,
}

impl Atoms {
    fn cells<'a>(&self, positions: impl Operand<Vec3> + 'a, radius: f64) -> CellList<'a, f64, 3> {
        CellList::periodic(positions, radius, [self.side; 3])
    }

    /// Takes steps of the velocity Verlet method. Each one sorts the atoms into cells again.
    fn run(&mut self, steps: usize) -> Result<()> {
        let forces = self.cells(&self.positions, CUTOFF).for_each_point(force::on);
        let end = iterate(steps, (&self.positions, &self.velocities, forces), |(positions, velocities, forces), _| {
            let halfway = advance::on(velocities, forces, TIME_STEP / 2.0);
            let positions = advance::on(positions, halfway.clone(), TIME_STEP);
            let forces = self.cells(positions.clone(), CUTOFF).for_each_point(force::on);
            (positions, advance::on(halfway, forces.clone(), TIME_STEP / 2.0), forces)
        });
        (self.positions, self.velocities, _) = end.run()?;
        Ok(())
    }

    fn potential_energy(&self, zero: f64) -> Result<f64> {
        let cells = self.cells(&self.positions, CUTOFF);
        Ok(mean(cells.for_each_point(|search, table| potential::on(search, table, zero)), Over::All).value()?)
    }

    /// The total energy for each atom. It is conserved only if a pair's energy is zero at the cutoff.
    fn energy(&self) -> Result<f64> {
        let kinetic = mean(map!(&self.velocities, |velocity: Vec3| 0.5 * velocity.length_squared()), Over::All);
        Ok(kinetic.value()? + self.potential_energy(pair_energy(CUTOFF * CUTOFF))?)
    }

    /// Draws the density in each shell around an atom, over the mean density.
    fn draw_radial_distribution(&self, shell: f64) -> Result<()> {
        let within = |radius: f64| {
            let counts = self.cells(&self.positions, radius).for_each_point(neighbours::count::on);
            mean(map!(counts, |count: u32| f64::from(count)), Over::All).value()
        };
        println!("\n   r   g(r)");
        let (mut inner, mut inside) = (0.8, within(0.8)?);
        while inner < 2.99 {
            let (outer, all) = (inner + shell, within(inner + shell)?);
            let share = (all - inside) / (DENSITY * 4.0 / 3.0 * PI * (outer.powi(3) - inner.powi(3)));
            println!("{:.2}  {share:.3} {}", (inner + outer) / 2.0, "#".repeat((24.0 * share).round() as usize));
            (inner, inside) = (outer, all);
        }
        Ok(())
    }
}

/// Melts a crystal of Lennard-Jones atoms, checks its energy, and draws its radial distribution.
#[derive(Parser)]
struct Options {
    /// Where to save the last positions: f64, (atoms, 3)
    #[arg(long)]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

fn main() -> Result<()> {
    let Options { output, common } = Options::parse();
    let (device, size) = (common.device()?, common.size());
    print_device(&device);
    let (cubes, rounds, spacing) = (size.pick(4, 20), size.pick(2, 50), (4.0 / DENSITY).cbrt());
    let count = 4 * cubes.pow(3);
    let mut atoms = Atoms {
        positions: lattice_site::on(device.positions([count], 0), cubes, spacing).run()?,
        velocities: thermal_velocity::on(device.positions([count], 0), Key::new(1)).run()?,
        side: cubes as f64 * spacing,
    };
    let (crystal, before) = (atoms.potential_energy(0.0)?, atoms.energy()?);
    ensure!((crystal - CRYSTAL_ENERGY).abs() < 1e-7, "the crystal's energy is {crystal}, and not {CRYSTAL_ENERGY}");
    println!("check: the crystal's energy is {crystal:.7} for each atom, as in LAMMPS");

    // The first round compiles the kernels.
    atoms.run(ROUND)?;
    let ((), time) = device.time(|| (1..rounds).progress().try_for_each(|_| atoms.run(ROUND)))?;
    println!("time: {:.3} ms for each step of {count} atoms", time.as_secs_f64() * 1e3 / ((rounds - 1) * ROUND) as f64);
    println!("potential energy: {:.9} for each atom", atoms.potential_energy(0.0)?);
    let drift = atoms.energy()? - before;
    ensure!(drift.abs() < 2e-3, "the energy went from {before} to {}", before + drift);
    println!("check: {} steps changed the energy of {before:.5} for each atom by {drift:.5}", rounds * ROUND);

    atoms.draw_radial_distribution(0.1 * size.pick(2, 1) as f64)?;
    if let Some(output) = output {
        let coordinates = Vec::from_iter(atoms.positions.to_vec()?.into_iter().flat_map(|position| position.0));
        Device::cpu().array_from_vec([count, 3], coordinates)?.save_npy(output)?;
    }
    Ok(())
}
