//! Looks at processes, through Linux's `/proc`.

use std::fs;

/// Whether a process exists and has not ended. One that merely awaits its parent has ended.
pub fn is_running(pid: u32) -> bool {
    parent_while_running(pid).is_some()
}

/// The running children of a process.
pub fn children(parent: u32) -> Vec<u32> {
    let entries = fs::read_dir("/proc").expect("/proc should be readable");
    let pids = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<u32>().ok());
    pids.filter(|&pid| parent_while_running(pid) == Some(parent)).collect()
}

fn parent_while_running(pid: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z")?;
    fields.next()?.parse().ok()
}
