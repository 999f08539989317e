mod queue;
mod workers;
