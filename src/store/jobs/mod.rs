//! Work of many steps that may be cut off: leases, the count of steps, and the scan that misses nobody.

pub mod job;
pub mod scan;
pub mod step_counter;
pub mod steps;
