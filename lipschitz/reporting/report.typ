// Lays out the blocks of report.json. Strings are placed as they are, never evaluated.
#let report = json("report.json")

#let margin = (x: 21mm, top: 20mm, bottom: 22mm)
#let text-area() = (
  width: page.width - 2 * margin.x,
  height: page.height - margin.top - margin.bottom,
)

#set document(title: report.title, date: none)
#set page(
  paper: "a4",
  margin: margin,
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
#show figure.caption: it => block(sticky: it.position == top, width: 100%, align(left, text(0.86em)[
  *#it.supplement #context it.counter.display().* #it.body
]))

#let words(cell) = cell.split(" ")
#let whole(cell) = (cell,)

// Each column's width, if its header and its cells are broken into these lines.
#let column-widths(it, padding, header-lines, cell-lines) = it.header.enumerate().map(
  ((column, name)) => 2 * padding + calc.max(
    ..header-lines(name).map(line => measure(strong(line)).width),
    ..it.rows.enumerate().map(((row, cells)) => cell-lines(cells.at(column)).map(
      line => measure(if (row, column) in it.bold { strong(line) } else { line }).width
    )).flatten(),
  )
)

// Typst would narrow a wide table's columns alike, until long words ran into the next one. Here
// headers are broken first, then cells, and the type shrinks if even single words do not fit.
#let fitted(it, padding, draw) = context {
  let room = text-area().width
  let loose = column-widths(it, padding, whole, whole)
  if loose.sum() <= room { return draw(loose.len(), padding) }
  for cell-lines in (whole, words) {
    let tight = column-widths(it, padding, words, cell-lines)
    if cell-lines == words { tight = tight.map(width => calc.min(width, room / 4)) }
    if tight.sum() <= room {
      let share = (room - tight.sum()) / (loose.sum() - tight.sum())
      return draw(tight.zip(loose).map(((least, most)) => least + share * (most - least)), padding)
    }
    loose = tight
  }
  let zoom = calc.max(room / loose.sum(), 0.7)
  set text(size: zoom * 1em)
  draw(loose.map(width => width / loose.sum() * room), zoom * padding)
}

#let tabulate(it) = {
  let wide = it.header.len() > 9
  set text(size: if wide { 0.72em } else { 0.81em }, number-width: "tabular")
  set par(justify: false)
  fitted(it, if wide { 3pt } else { 5pt }, (columns, padding) => table(
    columns: columns,
    align: it.numeric.map(numeric => if numeric { right } else { left }),
    stroke: none,
    inset: (x: padding, y: 0.35em),
    table.hline(stroke: 0.7pt),
    table.header(..it.header.map(strong), table.hline(stroke: 0.4pt)),
    ..it.rows.enumerate().map(((row, cells)) => cells.enumerate().map(
      ((column, cell)) => if (row, column) in it.bold { strong(cell) } else { cell }
    )).flatten(),
    table.hline(stroke: 0.7pt),
  ))
}

#let doubt = (fill: rgb("#fdf3dc"), stroke: (left: 2pt + rgb("#8a6100")))

#let render(place, it) = {
  if it.kind == "Heading" {
    if it.new_page { pagebreak(weak: true) }
    heading(it.text)
  } else if it.kind == "Paragraph" and it.warning {
    block(
      width: 100%, inset: (x: 6pt, y: 4.5pt), spacing: 0.5em, ..doubt,
      par(justify: false, text(0.9em, it.text)),
    )
  } else if it.kind == "Paragraph" {
    // A chapter's opening words stay with what follows, or they would end a page with the heading.
    block(sticky: place > 0 and report.blocks.at(place - 1).kind == "Heading", par(it.text))
  } else if it.kind == "Answer" {
    set text(11.5pt)
    set par(justify: false, spacing: 0.8em)
    block(below: 1em, for sentence in it.sentences { par(sentence) })
  } else if it.kind == "Advice" {
    let look = if it.is_doubt { doubt } else { (fill: luma(242), stroke: (left: 2pt + luma(90))) }
    block(width: 100%, inset: (x: 6pt, y: 4.5pt), spacing: 0.5em, breakable: false, ..look, {
      set par(justify: false)
      show raw: set text(size: 8pt)
      text(0.95em, if it.is_doubt [*Doubt:* #it.text] else { it.text })
      if it.command != "" [\ #raw(it.command)]
    })
  } else if it.kind == "Points" {
    block(below: 1em, list(spacing: 0.75em, ..it.items))
  } else if it.kind == "Glossary" {
    set text(0.9em)
    set par(justify: false, spacing: 0.7em)
    for (term, meaning) in it.entries { par(hanging-indent: 1em)[#strong(term + ":") #meaning] }
  } else if it.kind == "Listing" {
    block(width: 100%, inset: 6pt, fill: luma(246), {
      set par(justify: false)
      raw(it.text, block: true)
    })
  } else if it.kind == "Figure" {
    figure(image(it.file), caption: it.caption)
  } else if it.kind == "Table" {
    show figure: set block(breakable: it.rows.len() > 16)
    figure(tabulate(it), kind: table, caption: it.caption)
  }
}

// Page one is all that comes before the first heading. It is set closer, but never smaller.
#let blocks = report.blocks.enumerate()
#let first-heading = report.blocks.position(it => it.kind == "Heading")
#let opening = if first-heading == none { blocks.len() } else { first-heading }
#{
  set par(leading: 0.55em)
  show figure: set block(above: 1.1em, below: 1.1em)
  block(below: 0.7em, par(justify: false, text(17pt, weight: "bold", report.title)))
  block(below: 1.3em, text(9.5pt, fill: luma(70), report.subtitle))
  for (place, it) in blocks.slice(0, opening) { render(place, it) }
}
#for (place, it) in blocks.slice(opening) { render(place, it) }
