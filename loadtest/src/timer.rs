//! Sleeping for microseconds. tokio's timer rounds up to a millisecond, which would be charged to
//! every call of an open loop.

use std::{io, time::Instant};

/// A timerfd. It is wrapped as a pipe, because that lets tokio wait for a descriptor without
/// `unsafe`.
#[cfg(target_os = "linux")]
pub(crate) struct Timer(tokio::net::unix::pipe::Receiver);

#[cfg(target_os = "linux")]
impl Timer {
    pub(crate) fn new() -> io::Result<Self> {
        use rustix::time::{TimerfdClockId, TimerfdFlags, timerfd_create};
        let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
        let timer = timerfd_create(TimerfdClockId::Monotonic, flags)?;
        tokio::net::unix::pipe::Receiver::from_owned_fd_unchecked(timer).map(Self)
    }

    pub(crate) async fn sleep_until(&self, when: Instant) -> io::Result<()> {
        use rustix::time::{Itimerspec, TimerfdTimerFlags, timerfd_settime};
        while let Some(left) = when.checked_duration_since(Instant::now())
            && !left.is_zero()
        {
            let it_value = left.try_into().map_err(io::Error::other)?;
            let once = Itimerspec { it_value, it_interval: Default::default() };
            timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &once)?;
            self.0.readable().await?;
            // Setting the timer again resets its expiry, so only tokio's readiness flag has to be
            // cleared here.
            let _ = self.0.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
        }
        Ok(())
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) struct Timer;

#[cfg(not(target_os = "linux"))]
impl Timer {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self)
    }

    pub(crate) async fn sleep_until(&self, when: Instant) -> io::Result<()> {
        let sleep = move || std::thread::sleep(when.saturating_duration_since(Instant::now()));
        Ok(tokio::task::spawn_blocking(sleep).await?)
    }
}
