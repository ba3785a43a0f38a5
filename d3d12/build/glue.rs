//! From the generated tables of functions to traits that safe code can implement.
//!
//! For `ID3D12Heap1` there is a module of that name, with
//! - `Methods`, a trait with the methods of every version. Pointers have the types of
//!   `com::pointer`, every method returns a `Result`, and one that is left out is unsupported;
//! - `vtable()`, whose functions call those methods through `Object::call_for_code` and its twin;
//! - `IIDS`, the interfaces that such a table serves.
//!
//! For callers there is a function for each method, named as in C: `ID3D12Heap_GetDesc`.

use std::collections::HashMap;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{File, Item, ReturnType, Type, parse_quote};

/// `Object` itself has the methods of these.
const COMMON: [&str; 3] = ["IUnknown", "ID3D12Object", "ID3D12DeviceChild"];

/// How the names start of methods that only prepare for draws and dispatches, or annotate them.
/// As those are refused, these have nothing to do, and go to `Class::accept`.
const WITHOUT_EFFECT: &str = "IASet RSSet OMSet SOSet SetGraphics SetCompute SetPipelineState
    SetDescriptorHeaps SetSamplePositions SetViewInstanceMask ClearState SetMarker BeginEvent
    EndEvent CreateConstantBufferView CreateShaderResourceView CreateUnorderedAccessView
    CreateRenderTargetView CreateDepthStencilView CreateSampler CopyDescriptors SetEnable
    SetGPUBasedValidationFlags SetStablePowerState";

struct Interface {
    base: Option<String>,
    methods: Vec<Method>,
}

struct Method {
    name: Ident,
    /// Without `this`, or a pointer for the result.
    parameters: Vec<Type>,
    result: Type,
    /// It returns a struct as Windows does: into a pointer that follows `this`, and returns that.
    has_result_pointer: bool,
}

/// `is_like_windows` is false for DirectX-Headers on Linux, where a struct is returned by value
/// and `WCHAR` has 4 bytes.
pub fn bindings(mut metadata: File, implemented: &str, is_like_windows: bool) -> TokenStream {
    let mut interfaces = HashMap::new();
    let mut callers = TokenStream::new();
    for item in &mut metadata.items {
        if let Item::Type(alias) = item
            && alias.ident == "PCWSTR"
        {
            *alias.ty = parse_quote!(*const WCHAR);
        }
        let Item::Struct(table) = item else { continue };
        let Some(name) = table.ident.to_string().strip_suffix("_Vtbl").map(String::from) else {
            continue;
        };
        let mut interface = Interface { base: None, methods: Vec::new() };
        for field in &mut table.fields {
            let Some(method) = Method::parse(field, is_like_windows) else {
                let base = text(&field.ty).strip_suffix("_Vtbl").map(String::from);
                interface.base = interface.base.or(base);
                continue;
            };
            let signature = method.signature();
            field.ty = parse_quote!(unsafe extern "system" fn #signature);
            callers.extend(method.caller(&name));
            interface.methods.push(method);
        }
        interfaces.insert(name, interface);
    }
    let modules = implemented.split_whitespace().map(|name| module(name, &interfaces));
    let wide = if is_like_windows { quote!(u16) } else { quote!(u32) };
    quote!(pub type WCHAR = #wide; #metadata #callers #(#modules)*)
}

fn module(newest: &str, interfaces: &HashMap<String, Interface>) -> TokenStream {
    let chain: Vec<_> =
        std::iter::successors(Some(newest), |name| interfaces[*name].base.as_deref()).collect();
    let (mut declarations, mut table) = (TokenStream::new(), None);
    for &name in chain.iter().rev() {
        let methods = &interfaces[name].methods;
        if !COMMON.contains(&name) {
            declarations.extend(methods.iter().map(Method::declaration));
        }
        let (table_type, base) = (format_ident!("{name}_Vtbl"), table.iter());
        let entries = methods.iter().map(|method| method.entry(name));
        table = Some(quote!(#table_type { #(base__: #base,)* #(#entries,)* }));
    }
    let (module, table_type) = (format_ident!("{newest}"), format_ident!("{newest}_Vtbl"));
    let ids = chain.iter().map(|name| format_ident!("IID_{name}"));
    quote! {
        pub(crate) mod #module {
            use super::*;
            use crate::com::{Class, In, Object, Out, Request, Unknown};
            use crate::error::{Error, Result};

            pub type Vtable = #table_type;
            pub const IIDS: &[GUID] = &[#(#ids),*];

            pub trait Methods { #declarations }

            pub const fn vtable<T: Class>() -> Vtable where Object<T>: Methods { #table }
        }
    }
}

impl Method {
    fn parse(field: &syn::Field, is_like_windows: bool) -> Option<Self> {
        let (Type::BareFn(function), name) = (&field.ty, field.ident.clone()?) else { return None };
        let mut parameters: Vec<_> =
            function.inputs.iter().skip(1).map(|it| it.ty.clone()).collect();
        let (mut result, mut returns_struct) = (parse_quote!(()), false);
        match (&function.output, parameters.first()) {
            (ReturnType::Type(_, returned), _) => result = (**returned).clone(),
            // The metadata shows a returned struct as a first parameter.
            (_, Some(Type::Ptr(first))) if name.to_string().starts_with("Get") => {
                returns_struct = first.mutability.is_some() && !text(first).ends_with("c_void");
                if returns_struct {
                    result = (*first.elem).clone();
                    parameters.remove(0);
                }
            }
            _ => {}
        }
        Some(Self {
            name,
            parameters,
            result,
            has_result_pointer: returns_struct && is_like_windows,
        })
    }

    fn names(&self) -> Vec<Ident> {
        (0..self.parameters.len()).map(|index| format_ident!("p{index}")).collect()
    }

    /// The parameters and result of its function in the table.
    fn signature(&self) -> TokenStream {
        let (Self { parameters, result, .. }, names) = (self, self.names());
        let this = quote!(this: *mut core::ffi::c_void);
        match self.has_result_pointer {
            true => quote!((#this, result: *mut #result, #(#names: #parameters),*) -> *mut #result),
            false => quote!((#this, #(#names: #parameters),*) -> #result),
        }
    }

    /// The type of each argument of the trait's method, and how it is made from the parameters.
    fn arguments(&self) -> Vec<(TokenStream, TokenStream)> {
        let mut rest = self.parameters.iter().zip(self.names()).peekable();
        let mut arguments = Vec::new();
        while let Some((parameter, name)) = rest.next() {
            let is_id = text(parameter) == "*constGUID";
            let object = rest.next_if(|next| is_id && text(next.0).starts_with("*mut*mut"));
            arguments.push(match (parameter, object) {
                (_, Some((_, object))) => (quote!(Request), quote!(Request::new(#name, #object))),
                _ if text(parameter) == "PCWSTR" => (quote!(In<WCHAR>), quote!(In::new(#name))),
                _ if text(parameter) == "PCSTR" => (quote!(In<u8>), quote!(In::new(#name))),
                (Type::Ptr(pointer), _) => match (pointer.mutability, &pointer.elem) {
                    (Some(_), to) if text(to) == "core::ffi::c_void" => {
                        (quote!(Unknown), quote!(Unknown::new(#name)))
                    }
                    (Some(_), to) => (quote!(Out<#to>), quote!(Out::new(#name))),
                    (None, to) if text(to) == "*mutcore::ffi::c_void" => {
                        (quote!(In<Unknown>), quote!(In::new(#name.cast())))
                    }
                    (None, to) => (quote!(In<#to>), quote!(In::new(#name))),
                },
                _ => (quote!(#parameter), quote!(#name)),
            });
        }
        arguments
    }

    fn returns_code(&self) -> bool {
        text(&self.result) == "HRESULT"
    }

    fn declaration(&self) -> TokenStream {
        let (name, result) = (&self.name, &self.result);
        let types = self.arguments().into_iter().map(|argument| argument.0);
        let value = if self.returns_code() { quote!(()) } else { quote!(#result) };
        quote!(fn #name(&self, #(_: #types),*) -> Result<#value> { Err(Error::Unsupported) })
    }

    /// Its field of the table.
    fn entry(&self, interface: &str) -> TokenStream {
        let (name, signature) = (&self.name, self.signature());
        let (short_name, full_name) = (name.to_string(), format!("{interface}::{name}"));
        if matches!(&*short_name, "AddRef" | "Release") {
            return quote!(#name: Object::<T>::#name);
        }
        let arguments = self.arguments().into_iter().map(|argument| argument.1);
        let body = match WITHOUT_EFFECT.split_whitespace().any(|it| short_name.starts_with(it)) {
            true => quote!(|object| T::accept(object, #short_name)),
            false => quote!(|object| object.#name(#(#arguments),*)),
        };
        let call = match self.returns_code() {
            true => quote!(Object::<T>::call_for_code(this, #full_name, #body)),
            false => quote!(Object::<T>::call_for_value(this, #full_name, #body)),
        };
        let call = match self.has_result_pointer {
            true => quote!({ Out::new(result).offer(#call); result }),
            false => call,
        };
        quote!(#name: {
            unsafe extern "system" fn #name<T: Class> #signature where Object<T>: Methods {
                unsafe { #call }
            }
            #name::<T>
        })
    }

    fn caller(&self, interface: &str) -> TokenStream {
        let (Self { name, parameters, result, .. }, names) = (self, self.names());
        let (caller, table) =
            (format_ident!("{interface}_{name}"), format_ident!("{interface}_Vtbl"));
        let function = quote!(((**this.cast::<*const #table>()).#name));
        let call = match self.has_result_pointer {
            true => quote!(*#function(this, &mut Default::default(), #(#names),*)),
            false => quote!(#function(this, #(#names),*)),
        };
        quote! {
            #[inline]
            pub unsafe fn #caller(this: *mut core::ffi::c_void, #(#names: #parameters),*) -> #result {
                unsafe { #call }
            }
        }
    }
}

/// A type as it is written, without spaces.
fn text(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string().replace(' ', "")
}
