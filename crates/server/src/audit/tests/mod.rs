mod checking;
mod support;
mod writing;
