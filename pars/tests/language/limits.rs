//! Large models compile, and those past a limit are refused, on a small stack.

use crate::{compile, messages};

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

fn on_a_small_stack(text: String) -> Vec<String> {
    let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(move || messages(&compile(&text)));
    thread.unwrap().join().unwrap()
}

#[test]
fn large_models_compile() {
    let robot = lines(200, |i| {
        format!("param p{i} = {i} process P{i}<v> = Out<c{i}, v + p{i}> | In<c{i}><w>; P{}<w>", i + 1)
    });
    let models = [
        format!("param route = [{}]", lines(20_000, |i| format!("({i}, 1),"))),
        lines(100, |i| format!("use \"r.pars\" as r{i}"))
            + &format!("process SYS = {} Stop", lines(100, |i| format!("r{i}.P0<0>;")))
            + &format!("\n== r.pars\n{robot} process P200<v> = Stop"),
        lines(5000, |i| {
            format!("process S{i}<n> = Delay<1>; if n > 0 then S{}<n> else S{}<1>", (i + 1) % 5000, i / 2)
        }) + "process SYS = S0<1>",
        lines(3000, |i| format!("process R{i} = In<c{}><v>; Out<c{i}, v>", i + 1))
            + &format!("process SYS = {} Out<c3000, 1> | In<c0>", lines(3000, |i| format!("R{i} |"))),
        format!("param a = 0{}", " + 1".repeat(1100)),
        format!("process SYS = {} Stop", "if true then Stop else ".repeat(1100)),
        format!("process SYS = Stop criterion c: {} done", "always not ".repeat(550)),
        lines(2400, |i| format!("fn f{i}(x) = f{}(x)", i + 1)) + "fn f2400(x) = x param a = range(f0(3))",
    ];
    for (index, text) in models.into_iter().enumerate() {
        assert_eq!(on_a_small_stack(text), [""; 0], "model {index}");
    }
}

#[test]
fn each_limit_is_named() {
    let doubling = |each: fn(usize, usize) -> String| lines(60, |i| each(i, i + 1));
    let models = [
        (" ".repeat(5 << 20), "4 MiB"),
        (lines(20, |i| format!("use \"a\" as a{i}")) + "\n== a\n" + &" ".repeat(1 << 20), "16 MiB"),
        (format!("param a = {}", "(".repeat(100_000)), "200 brackets"),
        (format!("param a = {}1", "-".repeat(100_000)), "1200 levels"),
        (lines(20_000, |i| format!("param a{i} = a{}", i + 1)) + "param a20000 = 1", "2500 levels"),
        (lines(20_000, |i| format!("param a{} = a{i}", i + 1)) + "param a0 = 1", "2500 levels"),
        (lines(20_000, |i| format!("process P{i} = P{}", i + 1)) + "process P20000 = Stop", "2500 levels"),
        ("param a = range(1e18)".to_owned(), "100000 numbers"),
        (doubling(|i, j| format!("param a{j} = {{l: a{i}, r: a{i}}}")) + "param a0 = 1", "100000 numbers"),
        ("process SYS = Out<c, 1> | P<1> process P<v> = P<[v]>".to_owned(), "32 lists and records"),
        ("process SYS = P<[]> process P<l> = P<l ++ [1]>".to_owned(), "more often than the limit of 200"),
        (doubling(|i, j| format!("fn f{i}(x) = f{j}(x) + f{j}(x)")) + "fn f60(x) = x", "10000000"),
        (doubling(|i, j| format!("process P{i} = P{j} | P{j}")) + "process P60 = Stop", "at one time"),
        (
            doubling(|i, j| format!("process P{i} = hide a in P{j}; hide a in P{j}"))
                + "process P60 = Stop process SYS = P0",
            "more ways than the limit",
        ),
        (
            doubling(|i, j| format!("\n== f{i}\nuse \"f{j}\" as a use \"f{j}\" as b")).replacen(
                "\n== f0\n",
                "",
                1,
            ),
            "instances",
        ),
        (lines(5000, |i| format!("param a{i} = b{i}")), "only the first 100"),
    ];
    for (text, limit) in models {
        let messages = on_a_small_stack(text);
        assert!(messages.iter().any(|message| message.contains(limit)), "{limit}: {:?}", messages.first());
    }
}
