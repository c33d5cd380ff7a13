// The lecture's chapter on its own.
#import "layout.typ": *
#import "gradient_methods.typ": chapter
#show: article.with("From steepest descent to Hessian-free")

#chapter(facts.lecture)
