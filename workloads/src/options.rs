//! The options that every program takes.

use clap::{Args, ValueEnum};
use kernelsmith::Device;

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    Auto,
    Cpu,
    Cuda,
}

#[derive(Args)]
pub struct Common {
    /// Where to run
    #[arg(long, value_enum, default_value = "auto")]
    device: Choice,
    /// Make a little random data in place of the full size, as suits the simulator
    #[arg(long)]
    small: bool,
}

/// How much random data a workload makes.
#[derive(Clone, Copy)]
pub enum Size {
    Small,
    /// This many times the full size.
    Full(usize),
}

impl Size {
    pub fn pick(self, small: usize, full: usize) -> usize {
        match self {
            Self::Small => small,
            Self::Full(times) => times * full,
        }
    }
}

impl Common {
    /// A build with the feature `mpi` gives all the processes of the job, for the programs that suit a cluster.
    pub fn cluster(&self) -> kernelsmith::Result<Device> {
        #[cfg(feature = "mpi")]
        return match self.device {
            Choice::Auto => Device::cluster(),
            Choice::Cpu => kernelsmith::Cluster::new().cpu().open(),
            Choice::Cuda => kernelsmith::Cluster::new().cuda().open(),
        };
        #[cfg(not(feature = "mpi"))]
        self.device()
    }

    pub fn device(&self) -> kernelsmith::Result<Device> {
        match self.device {
            Choice::Auto => Device::auto(),
            Choice::Cpu => Ok(Device::cpu()),
            Choice::Cuda => Device::cuda(0),
        }
    }

    pub fn size(&self) -> Size {
        if self.small { Size::Small } else { Size::Full(1) }
    }
}
