// Generics and iterators, through the standard library.

// Debian 12's rustc lacks std::hint::black_box.
fn black_box(value: u32) -> u32 {
    unsafe { std::ptr::read_volatile(&value) }
}

mod store {
    #[inline(never)]
    pub fn sort_pairs(seed: u32) -> u32 {
        let mut pairs: Vec<[u8; 2]> =
            (0..2000u32).map(|i| [((i ^ seed) * 31) as u8, (i * 7) as u8]).collect();
        pairs.sort();
        pairs.iter().map(|pair| pair[0] as u32).sum()
    }
}

fn main() {
    for seed in 0..800 {
        black_box(store::sort_pairs(black_box(seed)));
    }
}
