// `parse` panics on every tenth of 100 calls, and pauses in the others. With an argument the program
// first says that it is ready, and waits for a line.
use std::{env, io, panic, ptr, thread, time};

pub struct Order {
    customer: String,
    count: i32,
}

#[inline(never)]
fn parse(n: u32) -> u32 {
    if n % 10 == 0 {
        panic!("every tenth");
    }
    thread::sleep(time::Duration::from_micros(200));
    n
}

#[inline(never)]
pub fn total(code: &str, order: &Order, price: u64) -> u64 {
    let whole = unsafe { ptr::read_volatile(&order) };
    println!("{}{}", code, whole.customer.len());
    price * whole.count as u64
}

fn main() {
    if env::args().len() > 1 {
        println!("ready");
        io::stdin().read_line(&mut String::new()).unwrap();
    }
    panic::set_hook(Box::new(|_| {}));
    let caught = (0..100).filter(|n| panic::catch_unwind(|| parse(*n)).is_err()).count();
    let order = Order { customer: "Ada".to_string(), count: 3 };
    total(&"XYZ-1-and-more"[..caught - 7], &order, 25 * caught as u64);
    println!("caught {}", caught);
}
