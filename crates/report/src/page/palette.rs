//! The colours of maps and charts, on light and on dark.
//!
//! A drawing has its light colours in SVG attributes, so that any program can show a saved figure. A page's style sheet
//! replaces each of them in the dark scheme. The first hues are those of Okabe and Ito (2008), and no two things
//! differ by hue alone.

use std::sync::LazyLock;

macro_rules! colours {
    ($($(#[$doc:meta])* $name:ident = $light:literal, $dark:literal;)*) => {
        $($(#[$doc])* pub(super) const $name: &str = $light;)*
        const NAMED: &[[&str; 2]] = &[$([$light, $dark]),*];
    };
}

colours! {
    /// The background, and the halo that parts a mark from what lies under it.
    PAPER = "#ffffff", "#14191f";
    INK = "#1c2733", "#e4e9ee";
    FAINT = "#5d6b7a", "#a3afbc";
    GRID = "#eef1f4", "#222a33";
    FRAME = "#d5dbe1", "#3a4551";
    BAD = "#c44e00", "#ff9552";
    BAD_TINT = "#fbe6d7", "#41261a";
    GOOD = "#007a59", "#4fd1a5";
    GOOD_TINT = "#dff3ec", "#16382e";
    OBSTACLE = "#77828e", "#6b7785";
    UNMAPPED = "#6b4a26", "#dcb98e";
    UNMAPPED_TINT = "#c9ad8c", "#7d6243";
    UNMAPPED_WASH = "#e6d6c2", "#493a29";
    ZONE = "#7a6400", "#d9c25a";
    ZONE_TINT = "#fbf5d5", "#35301a";
    OTHER = "#a39a82", "#8a836f";
    OTHER_TINT = "#f3f0e8", "#25262a";
    RECOVERY = "#e69f00", "#f5b82e";
    /// The shades for errors of localisation, from small to large.
    ERROR_0 = "#fbf3cf", "#3b3520";
    ERROR_1 = "#f3d374", "#75601f";
    ERROR_2 = "#e09a36", "#c08a2a";
    ERROR_3 = "#a8500c", "#ffd58a";
}

/// The hues of robots and of other things that have names. There is one for each robot that a map can have.
const HUES: [[&str; 2]; 16] = [
    ["#0b69a8", "#62b4f0"],
    ["#a8437f", "#ee8fc6"],
    ["#8a7200", "#dcc24d"],
    ["#00838a", "#45d0d6"],
    ["#6a45c2", "#b09af5"],
    ["#4d7d00", "#9fd356"],
    ["#b3202c", "#ff8189"],
    ["#7a4e2d", "#cfa47e"],
    ["#27378f", "#8796f2"],
    ["#b015b5", "#ea7cf0"],
    ["#1f5c40", "#74bd96"],
    ["#b36b00", "#ffbf66"],
    ["#4a6b7c", "#9fc3d4"],
    ["#701d45", "#d9779f"],
    ["#5c5c1f", "#bdbd7a"],
    ["#d6456b", "#ffb0c4"],
];

/// For each hue, and last for grey, four shades between the paper and it, on light and on dark.
static RAMPS: LazyLock<Vec<[[String; 2]; 4]>> = LazyLock::new(|| {
    let mix = |from: &str, to: &str, share: f64| {
        let channel =
            |colour: &str, at: usize| f64::from(u8::from_str_radix(&colour[at..at + 2], 16).unwrap_or(0));
        let [r, g, b] =
            [1, 3, 5].map(|at| (channel(from, at) * (1.0 - share) + channel(to, at) * share) as u8);
        format!("#{r:02x}{g:02x}{b:02x}")
    };
    let shares = [[0.15, 0.2], [0.31, 0.35], [0.5, 0.52], [0.74, 0.72]];
    let ramp = |hue: &[&str; 2]| shares.map(|own| [0, 1].map(|at| mix(NAMED[0][at], hue[at], own[at])));
    HUES.iter().chain([&NAMED[2]]).map(ramp).collect()
});

/// The hue with this number. They repeat after the sixteenth.
pub(super) const fn hue(number: usize) -> &'static str {
    HUES[number % HUES.len()][0]
}

/// The shades of a hue from faint to strong, or those of grey.
pub(super) fn ramp(number: Option<usize>) -> [&'static str; 4] {
    RAMPS[number.map_or(HUES.len(), |number| number % HUES.len())].each_ref().map(|pair| pair[0].as_str())
}

/// The style rules that give the dark scheme to the drawings in some HTML. Paper stays light.
pub(super) fn dark_rules(html: &str) -> String {
    let ramps = RAMPS.iter().flatten().map(|pair| pair.each_ref().map(String::as_str));
    let pairs = NAMED.iter().chain(&HUES).copied().chain(ramps);
    let rules = pairs.flat_map(|[light, dark]| {
        let used =
            ["fill", "stroke"].into_iter().filter(move |name| html.contains(&format!("{name}=\"{light}\"")));
        used.map(move |name| format!("[{name}='{light}'] {{ {name}: {dark}; }}\n"))
    });
    format!("@media screen and (prefers-color-scheme: dark) {{\n{}}}\n", rules.collect::<String>())
}
