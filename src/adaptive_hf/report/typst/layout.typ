// What the PDF and the HTML page share. Every number comes from facts.json.
#let facts = json("facts.json")

#let css = "
body { max-width: 50rem; margin: 2rem auto; padding: 0 1rem; font: 17px/1.55 Georgia, serif; color: #1a1a1a; background: #fff }
h1, h2, h3 { font-family: system-ui, sans-serif; line-height: 1.2 }
h2 { margin-top: 2.2em }
figure { margin: 1.6em 0; overflow-x: auto }
img { width: 100% !important; height: auto }
figcaption { font-size: .88em; color: #444; margin: .4em 0 }
table { border-collapse: collapse; width: 100%; font: 14px/1.35 system-ui, sans-serif; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .25em .6em; border-bottom: 1px solid #e4e4e4 }
th { border-bottom-color: #333 }
.whole { white-space: nowrap }
"

#let article(title, body) = {
  set document(title: title, date: none)
  set text(size: 10.5pt, lang: "en")
  set heading(numbering: "1")
  show figure.where(kind: table): set figure.caption(position: top)
  context if target() == "html" {
    html.elem("style", css)
    html.elem("h1", title)
    body
  } else {
    set page(paper: "a4", margin: (x: 2.2cm, y: 2.2cm), numbering: "1")
    set par(justify: true)
    show heading: set block(above: 1.5em, below: 0.8em)
    show figure: set block(spacing: 1.4em)
    show figure.caption: it => block(sticky: it.kind == table, text(size: 9.5pt, it))
    show table: set text(size: 8.5pt)
    show table: set par(justify: false)
    block(below: 1.2em, text(size: 18pt, weight: "bold", hyphenate: false, title))
    body
  }
}

#let plot(name, caption) = figure(image("figures/" + name + ".svg", width: 100%, alt: name), caption: caption)

// A browser would break even a name or a number at its hyphen.
#let _cell(value) = context if target() == "html" and type(value) == str and value.len() <= 16 {
  html.elem("span", attrs: (class: "whole"), value)
} else { value }

// The first row is the header. A table with no other row is left out.
#let tabulate(rows, caption) = if rows.len() > 1 {
  show figure: set block(breakable: rows.len() > 12) // only a long table may span pages
  figure(
    table(
      columns: rows.first().len(),
      align: left,
      inset: (x: 5pt, y: 3pt),
      stroke: (_, y) => (bottom: if y == 0 { 0.6pt } else { 0.3pt + luma(220) }),
      table.header(..rows.first().map(strong)),
      ..rows.slice(1).flatten().map(_cell),
    ),
    caption: caption,
  )
}

#let count(n, noun) = [#n #noun#if n != 1 [s]]
