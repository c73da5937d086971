-- Link each public name to its reference page, at its first mention and again in each table.
-- Let wide tables scroll. Add each inline formula as hidden plain text, for search previews.

local function add_search_text(math)
  if math.mathtype ~= "InlineMath" or not quarto.doc.is_format("html") or quarto.doc.is_format("revealjs") then return end
  local _, text = pandoc.log.silence(function()
    return pandoc.write(pandoc.Pandoc({ pandoc.Plain({ math }) }), "plain", { wrap_text = "none" })
  end)
  -- Pandoc returns LaTeX, or _ and ^, for a formula that has no Unicode form.
  text = text:find("[$\\{_^]") and "…" or text:gsub("\n", "")
  return { math, pandoc.Span(text, { class = "search-text", hidden = "" }) }
end

function Pandoc(doc)
  local pages, linked = doc.meta["public-names"] or {}, {}
  local function skip(element) return element, false end
  doc.blocks = doc.blocks:walk({
    traverse = "topdown",
    Header = skip,
    Link = skip,
    Image = skip,
    Div = function(div) return div, not div.classes:includes("hidden") end,
    Table = function() linked = {} end,
    Code = function(code)
      if not pages[code.text] or linked[code.text] then return end
      linked[code.text] = true
      return pandoc.Link(code, pandoc.utils.stringify(pages[code.text])), false
    end,
  }):walk({
    traverse = "topdown",
    Header = skip,
    Math = function(math) return add_search_text(math), false end,
  }):walk({
    Table = function(table)
      for _, column in ipairs(table.colspecs) do column[2] = nil end
      return pandoc.Div(table, { class = "scroll" })
    end,
  })
  return doc
end
