// Lays out the blocks of report.json. Strings are placed as they are, never evaluated.
#let report = json("report.json")

#set document(title: report.title, date: none)
#set page(
  paper: "a4",
  margin: (x: 21mm, top: 20mm, bottom: 22mm),
  footer: context text(8pt, fill: luma(90))[#report.name #h(1fr) #counter(page).display()],
)
#set text(font: ("Libertinus Serif", "DejaVu Sans"), size: 10.5pt, lang: "en", hyphenate: false)
#set par(justify: true, spacing: 0.9em)
#show heading: set text(size: 13pt)
#show heading: set block(above: 1.6em, below: 0.9em)
#show raw: set text(size: 7pt)
#show raw: set par(leading: 0.5em)
#show figure: set block(above: 1.4em, below: 1.4em)
#show figure.where(kind: table): set figure.caption(position: top)
#show figure.caption: it => block(sticky: it.position == top, width: 100%, align(left, text(9pt)[
  *#it.supplement #context it.counter.display().* #it.body
]))

#let tabulate(it) = {
  let wide = it.header.len() > 9
  set text(size: if wide { 7.5pt } else { 8.5pt }, number-width: "tabular")
  set par(justify: false)
  table(
    columns: it.header.len(),
    align: it.numeric.map(numeric => if numeric { right } else { left }),
    stroke: none,
    inset: (x: if wide { 3pt } else { 5pt }, y: 3pt),
    table.hline(stroke: 0.7pt),
    table.header(..it.header.map(strong), table.hline(stroke: 0.4pt)),
    ..it.rows.flatten(),
    table.hline(stroke: 0.7pt),
  )
}

#block(below: 0.7em, par(justify: false, text(17pt, weight: "bold", report.title)))
#block(below: 1.4em, text(9.5pt, fill: luma(70), report.subtitle))

#for (place, it) in report.blocks.enumerate() {
  if it.kind == "Heading" {
    if it.new_page { pagebreak(weak: true) }
    heading(it.text)
  } else if it.kind == "Paragraph" and it.warning {
    block(width: 100%, inset: 6pt, fill: rgb("#fdf3dc"), stroke: (left: 2pt + rgb("#8a6100")), par(justify: false, it.text))
  } else if it.kind == "Paragraph" {
    // A chapter's opening words stay with what follows, or they would end a page with the heading.
    block(sticky: place > 0 and report.blocks.at(place - 1).kind == "Heading", par(it.text))
  } else if it.kind == "Points" {
    list(spacing: 0.8em, ..it.items)
  } else if it.kind == "Listing" {
    block(width: 100%, inset: 6pt, fill: luma(246), {
      set par(justify: false)
      raw(it.text, block: true)
    })
  } else if it.kind == "Figure" {
    figure(image(it.file), caption: it.caption)
  } else if it.kind == "Table" {
    show figure: set block(breakable: it.rows.len() > 16)
    figure(tabulate(it), caption: it.caption)
  }
}
